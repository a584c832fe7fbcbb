"""Add a remote MCP server's headers, and the query of its URL."""

import re
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from runtime import forwarding
from runtime.edge.gateway import terms, upstream
from runtime.edge.gateway.grants import Grant
from runtime.edge.gateway.refusals import RefusalError
from runtime.edge.gateway.upstream import Upstreams


async def handle(
    upstreams: Upstreams, request: web.BaseRequest, grant: Grant
) -> web.StreamResponse:
    if (route := grant.routes.get(f"mcp:{request.headers[terms.MCP_HEADER]}")) is None:
        raise RefusalError(403, "The gateway holds no token for that MCP server.")
    url, asked = URL(route.url).with_fragment(None), request.rel_url
    if asked.path.rstrip("/") != url.path.rstrip("/") or asked.query:
        # Over SSE, a server names another address for the messages.
        is_a_message = route.transport == "sse" and request.method == "POST"
        if not is_a_message or re.search(r"/\.\.", unquote(asked.raw_path)):
            raise RefusalError(403, "A Genie's token is good for that server's MCP address only.")
        url = forwarding.on_the_server(url, asked.raw_path_qs)
    keys = [value.split()[-1] for value in route.headers.values() if value.strip()]
    with upstreams.body() as body:
        await body.fill(request)
        headers = route.headers | body.headers()
        async with upstreams.send(request, route, url, headers, body.data) as answer:
            return await upstream.pass_back(request, answer, [*keys, *url.query.values()])
