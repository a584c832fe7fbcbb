"""The Genie's own routes. Only the health check is open."""

import re
from collections.abc import Callable
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from runtime.genie import credentials, pages
from runtime.genie.access import log
from runtime.genie.access.routes import Access
from runtime.genie.access.usage import Usage
from runtime.genie.access.visits import FALLING_ASLEEP, Visits
from runtime.genie.auth import SESSION_SECONDS, Auth, bearer
from runtime.genie.cli import Cli
from runtime.genie.config import Config
from runtime.genie.idleness import Idleness
from runtime.genie.notices import Notices
from runtime.genie.outbound.mcp_relay import Relay
from runtime.genie.tasks.desk import Desk
from runtime.genie.tasks.routes import Routes

# The prefix makes browsers refuse this cookie from a sibling subdomain.
COOKIE = "__Host-genie"


class Server:
    def __init__(
        self,
        config: Config,
        cli: Cli,
        relay: Relay,
        desk: Desk,
        notices: Notices,
        is_prepared: Callable[[], bool],
    ) -> None:
        self._config = config
        self._cli = cli
        self._relay = relay
        self._desk = desk
        self._notices = notices
        self._usage = Usage()
        self._auth = Auth(config.password, config.ended_sessions)
        self._visits = Visits()
        self._access = Access(config, self._auth, cli.tmux, self._visits)
        self._idleness = Idleness(self._visits, desk, is_prepared)

    def application(self) -> web.Application:
        application = web.Application(
            client_max_size=16 * 1024 * 1024, middlewares=[self._access.divert_previews]
        )
        application.add_routes(
            [
                web.get("/api/health", self.health),
                web.get("/", self.page),
                web.post("/", self.sign_in),
                web.get(r"/preview/{port:\d{1,5}}", self.preview),
                *self._access.table(),
                web.get("/api/agent/status", self.status),
                web.get(r"/api/agent/log/{container:[\w-]+}/{lines:\d+}", self.container_log),
                web.post("/api/agent/sleep", self.fall_asleep),
                web.get("/api/agent/usage", self.usage),
                web.get("/api/agent/login", self.login),
                web.post("/api/agent/end-sessions", self.end_sessions),
                web.put("/api/agent/tokens/{name}", self.renew_token),
                *map(self._guarded, Routes(self._desk).table()),
            ]
        )
        return application

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def page(self, request: web.Request) -> web.Response:
        if self._auth.is_session(request.cookies.get(COOKIE, "")):
            return pages.chat(self._config.name, request.cookies[COOKIE])
        return pages.sign_in(self._config.name)

    async def sign_in(self, request: web.Request) -> web.Response:
        form = await request.post()
        origin, then = request.headers.get("Origin", ""), str(form.get("then", ""))
        then = then if re.fullmatch(r"/preview/[!-~]+", then) else "/"
        if session := self._auth.redeem_ticket(str(form.get("ticket", "")), origin):
            if form.get("framed"):
                return pages.chat(self._config.name, session, framed_by=origin)
        elif "ticket" in form:
            return pages.sign_in(self._config.name, "That sign-in has expired.")
        elif origin != self._config.origin or not self._auth.is_password(str(form.get("password"))):
            return pages.sign_in(self._config.name, "Wrong password.", then)
        response = web.Response(status=303, headers={"Location": then})
        response.set_cookie(
            COOKIE,
            session or self._auth.new_session(),
            max_age=SESSION_SECONDS,
            secure=True,
            httponly=True,
            samesite="Lax",
        )
        return response

    async def preview(self, request: web.Request) -> web.Response:
        """Send a browser that is signed in here on to a preview, as a bookmark of that asks."""
        session = self._auth.claims("session", request.cookies.get(COOKIE, ""))
        if session is None:
            return pages.sign_in(self._config.name, then=request.rel_url.raw_path_qs)
        port, path = int(request.match_info["port"]), request.query.get("to", "/")
        raise web.HTTPSeeOther(self._access.previews.entrance(request, port, session, path))

    async def status(self, request: web.Request) -> web.Response:
        self._require_password(request)
        try:
            terminal_state, notices = await self._cli.activity(), list(self._notices)
        except BlockingIOError:  # no process could be started to ask tmux
            limit = f"It is at its limit of {self._config.process_limit} processes and threads."
            terminal_state, notices = (
                "busy",
                [f"{limit} End some, or raise `processes`.", *self._notices],
            )
        turns = self._desk.open_turns
        states = {terminal_state, *("waiting" if turn.is_waiting else "busy" for turn in turns)}
        return web.json_response(
            {
                "state": min(states, key=("waiting", "busy", "idle").index),
                "open_turns": len(turns),
                "unlisted_asks": self._desk.unlisted(20),
                "open_sessions": self._visits.count,
                "seconds_since_open": self._visits.seconds_since_the_last,
                "idle_seconds": self._idleness.seconds(terminal_state),
                "notices": notices,
                "token_expiries": self._relay.expiries(),
                "announces_terminal": True,  # see the end of tabs.js
                "has_workspace": True,
            }
        )

    async def fall_asleep(self, request: web.Request) -> web.Response:
        """If it has been idle for that long, let nobody in any more, so that a stop cuts nobody."""
        self._require_password(request)
        seconds, terminal_state = (await request.json())["idle_seconds"], await self._cli.activity()
        if agrees := self._idleness.seconds(terminal_state) > seconds:
            self._visits.refuse()
        return web.json_response({"agrees": agrees})

    async def container_log(self, request: web.Request) -> web.Response:
        self._require_password(request)
        asked = request.match_info
        text = await log.last_lines(asked["container"], int(asked["lines"]))
        return web.json_response({"text": text})

    async def usage(self, request: web.Request) -> web.Response:
        self._require_password(request)
        return web.json_response(await self._usage.measure())

    async def login(self, request: web.Request) -> web.Response:
        self._require_password(request)
        return web.json_response(credentials.held(self._config))

    async def end_sessions(self, request: web.Request) -> web.Response:
        self._require_password(request)
        self._auth.end((await request.json())["panel_sessions"])
        return web.json_response({})

    async def renew_token(self, request: web.Request) -> web.Response:
        self._require_password(request)
        renewed = await request.json()
        self._relay.renew(request.match_info["name"], renewed["token"], renewed["expires"])
        self._desk.learn_secrets()
        return web.json_response({})

    def _guarded(self, route: web.RouteDef) -> web.RouteDef:
        async def handle(request: web.Request) -> web.StreamResponse:
            self._require_password(request)
            if self._visits.are_refused:
                raise web.HTTPServiceUnavailable(text=FALLING_ASLEEP)
            return await cast(Handler, route.handler)(request)

        return web.route(route.method, route.path, handle)

    def _require_password(self, request: web.Request) -> None:
        if not self._auth.is_password(bearer(request)):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
