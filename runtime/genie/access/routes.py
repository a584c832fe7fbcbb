"""The routes for the page's tabs, for geniectl's streams and for previews."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from runtime.genie.access import files, ports, streams, terminal
from runtime.genie.access.previews import Previews
from runtime.genie.access.visits import Visits
from runtime.genie.auth import Auth, Claims, bearer
from runtime.genie.config import Config
from runtime.genie.tmux import Tmux
from runtime.genie.workspace import directory

ForThePage = Callable[[web.Request, Claims], Awaitable[web.StreamResponse]]


class Access:
    def __init__(self, config: Config, auth: Auth, tmux: Tmux, visits: Visits) -> None:
        self._config, self._auth, self._tmux, self._visits = config, auth, tmux, visits
        self.previews = Previews(config.origin, auth, visits)

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/api/terminal", self._terminal),
            web.get("/api/stream", self._stream),
            web.get("/api/download", self._download, allow_head=False),
            web.get("/api/files", self._for_the_page(self._list_files)),
            web.put("/api/files", self._for_the_page(self._upload)),
            web.post("/api/downloads", self._for_the_page(self._offer_download)),
            web.get("/api/previews", self._for_the_page(self._list_previews)),
            web.post(r"/api/previews/{port:\d{1,5}}", self._for_the_page(self._offer_preview)),
        ]

    @web.middleware
    async def divert_previews(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """No route of the Genie's is served at a preview's name."""
        if not self.previews.is_for_one(request):
            return await handler(request)
        return await self.previews.serve(request)

    async def _terminal(self, request: web.Request) -> web.WebSocketResponse:
        if request.headers.get("Origin") != self._config.origin:
            raise web.HTTPForbidden
        socket = web.WebSocketResponse(protocols=["genie"], heartbeat=20)
        await socket.prepare(request)
        session = request.headers.get("Sec-WebSocket-Protocol", "").rpartition(",")[2].strip()
        is_signed_in = functools.partial(self._auth.is_session, session)
        if not is_signed_in():
            # After the upgrade, because a page cannot read why an upgrade was refused.
            await socket.close(code=terminal.SESSION_ENDED)
            return socket
        if self._visits.are_refused:
            await socket.close()
            return socket
        with self._visits.one():
            await terminal.attach(socket, self._tmux, request.query, is_signed_in)
        return socket

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        if not self._auth.claims("stream", bearer(request)):
            raise web.HTTPUnauthorized
        with self._visits.one():
            return await streams.serve(request)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        ticket = self._auth.spend("download", request.query.get("ticket", ""), self._config.origin)
        if ticket is None:
            raise web.HTTPUnauthorized(text="That link has been used, or has expired.")
        with self._visits.one(), _plainly():
            return await files.download(request, Path(ticket["path"]))

    async def _list_files(self, request: web.Request, session: Claims) -> web.Response:
        return await files.listing(self._path(request))

    async def _upload(self, request: web.Request, session: Claims) -> web.Response:
        return await files.upload(request, self._path(request))

    async def _offer_download(self, request: web.Request, session: Claims) -> web.Response:
        """A link can carry no header, and a framed page may have no cookie."""
        files.check_it_can_be_read(path := self._path(request))
        ticket = self._auth.hand_on(session, "download", origin=self._config.origin, path=str(path))
        return web.json_response({"url": f"/api/download?ticket={ticket}"})

    async def _list_previews(self, request: web.Request, session: Claims) -> web.Response:
        found = sorted(ports.listening())
        return web.json_response(
            [{"port": n, "url": self.previews.address(request, n)} for n in found]
        )

    async def _offer_preview(self, request: web.Request, session: Claims) -> web.Response:
        port = int(request.match_info["port"])
        return web.json_response({"url": self.previews.entrance(request, port, session)})

    def _path(self, request: web.Request) -> Path:
        return files.path_in(request, directory.current(self._config))

    def _for_the_page(self, handler: ForThePage) -> Handler:
        """The session comes in a header. A cookie would also come with a preview's requests."""

        async def handle(request: web.Request) -> web.StreamResponse:
            if (session := self._auth.claims("session", bearer(request))) is None:
                raise web.HTTPUnauthorized(text="The session ended. Reload the page.")
            with self._visits.one(), _plainly():
                return await handler(request, session)

        return handle


@contextlib.contextmanager
def _plainly() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise web.HTTPBadRequest(text=f"{error.strerror}.") from None
    except (KeyError, ValueError):
        raise web.HTTPBadRequest(text="That request cannot be read.") from None
