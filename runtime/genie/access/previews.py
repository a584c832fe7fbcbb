"""Show what listens on a port at a sibling of the Genie's name, such as aladdin-5173.

A preview is an origin of its own. Its cookie opens that one name, and nothing of the Genie's.
"""

import html
import re
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import aiohttp
from aiohttp import WSMsgType, web
from multidict import CIMultiDict
from yarl import URL

from runtime import forwarding
from runtime.genie import pages
from runtime.genie.access import ports
from runtime.genie.access.racing import as_long_as, until_one_ends
from runtime.genie.access.visits import Visits
from runtime.genie.auth import Auth, Claims

COOKIE = "__Host-preview"
ENTRANCE = "/.genie/enter"
MOST_MESSAGE_BYTES = 64 * 1024 * 1024
# The route sets this where each name needs a certificate of its own. All ports then share one.
ONE_NAME = "X-Genie-One-Preview"
# A dev server trusts only localhost, so it is told nothing of the outer name.
NOT_PASSED_ON = re.compile(r"x-forwarded-.*|x-real-ip|forwarded|cookie|sec-websocket-.*|expect")

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class Previews:
    def __init__(self, origin: str, auth: Auth, visits: Visits) -> None:
        self._origin, self._auth, self._visits = origin, auth, visits
        self._name, _, self._domain = urlsplit(origin).netloc.partition(".")
        self._host = re.compile(rf"{self._name}-(\d+|preview)\.{re.escape(self._domain)}")

    def is_for_one(self, request: web.Request) -> bool:
        return request.host.lower().startswith(f"{self._name}-")

    def address(self, request: web.Request, port: int) -> str:
        label = "preview" if request.headers.get(ONE_NAME) else port
        return f"https://{self._name}-{label}.{self._domain}"

    def entrance(self, request: web.Request, port: int, session: Claims, path: str = "/") -> str:
        """Return a URL that signs one browser in to the preview, until the session ends."""
        address = self.address(request, port)
        ticket = self._auth.hand_on(session, "preview-ticket", origin=address, port=port)
        return f"{address}{ENTRANCE}?{urlencode({'ticket': ticket, 'to': path})}"

    async def serve(self, request: web.Request) -> web.StreamResponse:
        origin = f"https://{request.host.lower()}"
        if not (name := self._host.fullmatch(request.host.lower())):
            raise web.HTTPNotFound
        if request.path == ENTRANCE:
            return self._enter(request, origin)

        def claims() -> Claims | None:
            found = self._auth.claims("preview", request.cookies.get(COOKIE, ""))
            return found if found and found["origin"] == origin else None

        if (signed_in := claims()) is None:
            return self._refusal(request, name[1])
        if not self._comes_from_its_own_pages(request):
            return pages.message(403, "A page of another site may not use this preview.")
        try:
            with self._visits.one():
                return await _forward(request, signed_in["port"], origin, claims)
        except (OSError, aiohttp.ClientError) as error:
            return pages.message(502, html.escape(getattr(error, "strerror", "") or str(error)))

    def _enter(self, request: web.Request, origin: str) -> web.Response:
        ticket = self._auth.spend("preview-ticket", request.query.get("ticket", ""), origin)
        if ticket is None:
            return self._refusal(request, "preview")
        path = request.query.get("to", "").removeprefix("/")
        response = web.Response(status=303, headers={"Location": f"{origin}/{path}"})
        cookie = self._auth.sign("preview", ticket | {"expires": ticket["until"]})
        response.set_cookie(COOKIE, cookie, secure=True, httponly=True, samesite="Lax")
        return response

    def _refusal(self, request: web.Request, port: str) -> web.Response:
        query = urlencode({"to": request.rel_url.raw_path_qs})
        way_in = f"/preview/{port}?{query}" if port.isdecimal() else "/#previews"
        link = f'<a href="{html.escape(self._origin + way_in)}">Sign in to its Genie</a>'
        return pages.message(401, f"This preview needs a login. {link}.")

    def _comes_from_its_own_pages(self, request: web.Request) -> bool:
        """Other Genies are the same site to a browser, so their requests carry the cookie."""
        headers = request.headers
        is_visit = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        if "Origin" in headers:
            source = headers["Origin"]
        elif is_visit or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin"):
            return True
        else:
            source = headers.get("Referer", "")
        is_own = headers.get("Sec-Fetch-Site") == "same-origin"  # its Origin may then be `null`
        return is_own or bool(self._host.fullmatch(urlsplit(source).netloc))


async def _forward(
    request: web.Request, port: int, origin: str, is_signed_in: Callable[[], object]
) -> web.StreamResponse:
    local = f"http://localhost:{port}"
    server = URL.build(scheme="http", host=ports.address_of(port), port=port)
    url = URL(f"{server}{request.rel_url.raw_path_qs}", encoded=True)
    headers = _as_from_localhost(request, origin, local)
    async with aiohttp.ClientSession(
        timeout=forwarding.NO_TIMEOUT, auto_decompress=False
    ) as session:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await _join_sockets(request, session, url, headers, is_signed_in)
        if request.content_length is not None:
            headers["Content-Length"] = str(request.content_length)
        async with session.request(
            request.method,
            url,
            headers=headers,
            skip_auto_headers=["Accept", "Accept-Encoding", "Content-Type", "User-Agent"],
            data=request.content if request.body_exists else None,
            allow_redirects=False,
        ) as upstream:
            location = upstream.headers.get("Location", "")
            changed = {"Location": _moved(location, local, origin)} if location else {}
            return await forwarding.stream(request, upstream, changed)


async def _join_sockets(
    request: web.Request,
    session: aiohttp.ClientSession,
    url: URL,
    headers: CIMultiDict[str],
    is_signed_in: Callable[[], object],
) -> web.WebSocketResponse:
    offered = request.headers.get("Sec-WebSocket-Protocol", "").replace(",", " ").split()
    async with session.ws_connect(
        url, headers=headers, protocols=offered, max_msg_size=MOST_MESSAGE_BYTES
    ) as inner:
        chosen = [inner.protocol] if inner.protocol else []
        outer = web.WebSocketResponse(protocols=chosen, max_msg_size=MOST_MESSAGE_BYTES)
        await outer.prepare(request)
        await until_one_ends(
            _pass_on(outer, inner), _pass_on(inner, outer), as_long_as(is_signed_in)
        )
        await outer.close()
        return outer


def _as_from_localhost(request: web.Request, origin: str, local: str) -> CIMultiDict[str]:
    headers = CIMultiDict(
        (name, _moved(value, origin, local) if name.lower() in ("origin", "referer") else value)
        for name, value in request.headers.items()
        if name.lower() not in forwarding.HOP_BY_HOP and not NOT_PASSED_ON.fullmatch(name.lower())
    )
    headers["Host"] = local.removeprefix("http://")
    cookies = [each.strip() for each in request.headers.get("Cookie", "").split(";")]
    if its_own := [each for each in cookies if each and not each.startswith(f"{COOKIE}=")]:
        headers["Cookie"] = "; ".join(its_own)
    return headers


def _moved(url: str, old: str, new: str) -> str:
    return new + url.removeprefix(old) if url == old or url.startswith(f"{old}/") else url


async def _pass_on(source: Socket, sink: Socket) -> None:
    async for message in source:
        if message.type is WSMsgType.TEXT:
            await sink.send_str(message.data)
        elif message.type is WSMsgType.BINARY:
            await sink.send_bytes(message.data)
