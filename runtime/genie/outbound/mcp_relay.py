"""Add each remote MCP server's headers on the way out, so that no CLI's config holds a token.

With a gateway, the server is the gateway, and the headers hold only the Genie's own token.
"""

import functools
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from runtime.forwarding import HOP_BY_HOP, NO_TIMEOUT, on_the_server, stream, within_one_server
from runtime.genie import cli_settings, config

RENEWED = config.SCRATCH / "tokens.json"
LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Relay:
    def __init__(self, servers: dict[str, dict[str, Any]], proxy: str | None = None) -> None:
        self._proxy = proxy
        self._servers = {name: each for name, each in servers.items() if "relayPort" in each}
        self._renewed = cli_settings.read(RENEWED) or {}

    async def start(self) -> None:
        for name, server in self._servers.items():
            application = web.Application(client_max_size=64 * 1024 * 1024)
            application.router.add_route("*", "/{path:.*}", functools.partial(self._forward, name))
            runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", server["relayPort"]).start()

    def expiries(self) -> dict[str, float]:
        current = {name: self._current(name) for name in self._servers}
        return {name: each["expires"] for name, each in current.items() if "expires" in each}

    def renew(self, name: str, token: str, expires: float) -> None:
        self._renewed[name] = {"headers": {"Authorization": f"Bearer {token}"}, "expires": expires}
        cli_settings.write(RENEWED, self._renewed)

    def renewed_tokens(self) -> list[str]:
        headers = (each["headers"]["Authorization"] for each in self._renewed.values())
        return [each.removeprefix("Bearer ") for each in headers]

    def _current(self, name: str) -> dict[str, Any]:
        return {**self._servers[name], **self._renewed.get(name, {})}

    async def _forward(self, name: str, request: web.Request) -> web.StreamResponse:
        server = self._current(name)
        dropped = HOP_BY_HOP | {header.lower() for header in server["headers"]}
        headers = {
            key: value for key, value in request.headers.items() if key.lower() not in dropped
        }
        url = on_the_server(URL(server["url"]), request.rel_url.raw_path_qs)
        body, headers = await request.read() or None, headers | server["headers"]
        # The way to a server beyond this Genie, if it has an allow-list.
        proxy = self._proxy if url.host not in LOOPBACK else None
        try:
            async with (
                aiohttp.ClientSession(
                    timeout=NO_TIMEOUT, auto_decompress=False, proxy=proxy
                ) as session,
                within_one_server(session, request.method, url, headers, lambda: body) as upstream,
            ):
                return await stream(request, upstream)
        except aiohttp.ClientConnectorError as error:
            raise web.HTTPBadGateway(text=f"{name} cannot be reached: {error.strerror}") from None
