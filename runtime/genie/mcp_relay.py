"""Add each remote MCP server's headers on the way out, so that no CLI's config holds a token."""

import functools
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from runtime.forwarding import HOP_BY_HOP, NO_TIMEOUT, stream
from runtime.genie import cli_settings, config

RENEWED = config.SCRATCH / "tokens.json"
MOST_REQUESTS = 5  # for one call, with its redirects


class Relay:
    def __init__(self, servers: dict[str, dict[str, Any]]) -> None:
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
        url = _on_the_server(URL(server["url"]), request.rel_url)
        options: dict[str, Any] = {
            "headers": headers | server["headers"],
            "skip_auto_headers": ["Accept-Encoding", "Content-Type"],
            "data": await request.read() or None,
            "allow_redirects": False,  # the token goes to this server and to no other
        }
        try:
            async with aiohttp.ClientSession(timeout=NO_TIMEOUT, auto_decompress=False) as session:
                for _ in range(MOST_REQUESTS):
                    async with session.request(request.method, url, **options) as upstream:
                        if (moved := _moved_within_the_server(url, upstream)) is None:
                            return await stream(request, upstream)
                        url = moved
        except aiohttp.ClientConnectorError as error:
            raise web.HTTPBadGateway(text=f"{name} cannot be reached: {error.strerror}") from None
        raise web.HTTPBadGateway(text=f"{name} redirects too often.")


def _moved_within_the_server(url: URL, answer: aiohttp.ClientResponse) -> URL | None:
    """Return where a redirect leads, if that is another path of the same server."""
    if answer.status not in (301, 302, 307, 308):
        return None
    target = url.join(URL(answer.headers.get("Location", ""), encoded=True))
    # A server behind a proxy often knows neither its outer scheme nor its port.
    is_same = target.host == url.host and target.explicit_port in (None, url.port)
    return (
        _on_the_server(url, target) if is_same and target.raw_path_qs != url.raw_path_qs else None
    )


def _on_the_server(server: URL, path: URL) -> URL:
    return URL(f"{server.origin()}{path.raw_path_qs}", encoded=True)
