"""Send a Genie's request on with the real key, and its answer back without it."""

import contextlib
import ssl
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import aiohttp
from aiohttp import web
from yarl import URL

from runtime import forwarding
from runtime.edge.gateway import terms
from runtime.edge.gateway.grants import Route
from runtime.edge.gateway.network.addresses import Addresses, ClosedError, Resolver
from runtime.edge.gateway.refusals import RefusalError

MB = 1024 * 1024
MOST_BODY_BYTES = 64 * MB
MOST_ERROR_BYTES = MB
# A call may take any time, as long as it says something.
TIMEOUT = aiohttp.ClientTimeout(sock_connect=20, sock_read=3600)
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
NOT_SENT_ON = {
    *(*forwarding.HOP_BY_HOP, *KEY_HEADERS, terms.MCP_HEADER.lower(), "accept-encoding", "expect"),
    *("x-http-method-override", "x-http-method", "x-method-override", "sudo"),
}
# A cookie that was given for the key is as good as the key.
NOT_SENT_BACK = {*forwarding.HOP_BY_HOP, "content-encoding", "set-cookie"}
BROKEN = (aiohttp.ClientError, TimeoutError)


class Body:
    """A request's body, on disk if it is large, so that it can be sent again after a redirect."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = 0

    async def fill(self, request: web.BaseRequest) -> None:
        async for chunk in request.content.iter_any():
            self.size += self._file.write(chunk)
            if self.size > MOST_BODY_BYTES:
                raise RefusalError(413, f"A request can have {MOST_BODY_BYTES // MB} MB at most.")

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.read(self.size)

    def replace(self, content: bytes) -> None:
        self._file.seek(0)
        self.size = self._file.write(content)
        self._file.truncate()

    def headers(self) -> dict[str, str]:
        return {"Content-Length": str(self.size)} if self.size else {}

    def data(self) -> AsyncIterator[bytes] | None:
        async def chunks() -> AsyncIterator[bytes]:
            self._file.seek(0)
            while chunk := self._file.read(forwarding.CHUNK_BYTES):
                yield chunk

        return chunks() if self.size else None


class Upstreams:
    def __init__(self, addresses: Addresses, folder: Path) -> None:
        self._addresses, self._folder = addresses, folder
        trust = ssl.create_default_context()
        if (of_the_host := folder / "ca.pem").exists():
            trust.load_verify_locations(of_the_host)
        self._trusted, self._checked = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=trust, resolver=resolver),
                timeout=TIMEOUT,
                cookie_jar=aiohttp.DummyCookieJar(),
            )
            for resolver in (None, Resolver(addresses))
        )

    @contextlib.contextmanager
    def body(self) -> Iterator[Body]:
        with tempfile.SpooledTemporaryFile(forwarding.CHUNK_BYTES, dir=str(self._folder)) as file:
            yield Body(file)

    @contextlib.asynccontextmanager
    async def send(
        self,
        request: web.BaseRequest,
        route: Route,
        url: URL,
        own_headers: Mapping[str, str],
        data: Callable[[], Any],
        follow: bool = True,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the answer. With `follow`, redirects within the server are followed."""
        dropped = NOT_SENT_ON | {name.lower() for name in own_headers}
        headers = {k: v for k, v in request.headers.items() if k.lower() not in dropped}
        headers |= {"Accept-Encoding": "identity", **own_headers}
        session = self._trusted if route.is_trusted else self._checked
        async with contextlib.AsyncExitStack() as stack:
            try:
                if not route.is_trusted:
                    self._addresses.check_literal(url.raw_host or "", url.port or 0)
                answer = await stack.enter_async_context(
                    forwarding.within_one_server(session, request.method, url, headers, data)
                    if follow
                    else session.request(
                        request.method, url, headers=headers, data=data(), allow_redirects=False
                    )
                )
            except (OSError, *BROKEN) as error:
                raise _refusal(url, error) from None
            yield answer

    async def close(self) -> None:
        await self._trusted.close()
        await self._checked.close()


def _refusal(url: URL, error: Exception) -> RefusalError:
    cause = getattr(error, "os_error", error)
    if isinstance(cause, ClosedError):
        return RefusalError(403, str(cause.strerror))
    # Not the error's own text, which may quote the URL with its query.
    why = getattr(cause, "verify_message", "") or getattr(cause, "strerror", "")
    return RefusalError(
        502, f"The Marquee's gateway cannot reach {url.host}: {why or type(cause).__name__}."
    )


def headers_of(answer: aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [pair for pair in answer.headers.items() if pair[0].lower() not in NOT_SENT_BACK]


async def start_of(answer: aiohttp.ClientResponse, most: int) -> bytes:
    content = bytearray()
    with contextlib.suppress(*BROKEN):
        while len(content) < most and (chunk := await answer.content.readany()):
            content += chunk
    return bytes(content)


def whole(answer: aiohttp.ClientResponse, content: bytes, keys: Collection[str]) -> web.Response:
    """Answer with this content. A server may have quoted a key in it, which is left out."""
    headers = headers_of(answer)
    for key in (each for each in keys if len(each) >= 8):
        content = content.replace(key.encode(), b"[redacted]")
        headers = [(name, value.replace(key, "[redacted]")) for name, value in headers]
    return web.Response(status=answer.status, headers=headers, body=content)


async def pass_back(
    request: web.BaseRequest,
    answer: aiohttp.ClientResponse,
    keys: Collection[str],
    watch: Callable[[bytes], None] = lambda chunk: None,
) -> web.StreamResponse:
    """Pass each part on as it comes. If the Genie leaves, `watch` still gets the rest."""
    if answer.status >= 300:
        return whole(answer, await start_of(answer, MOST_ERROR_BYTES), keys)
    response = web.StreamResponse(status=answer.status, headers=headers_of(answer))
    response.force_close()
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
    try:
        async for chunk in answer.content.iter_any():
            watch(chunk)
            with contextlib.suppress(ConnectionError):
                if request.transport:
                    await response.write(chunk)
    except BROKEN:
        if request.transport:
            request.transport.close()  # with no last chunk, so that it does not look complete
    return response
