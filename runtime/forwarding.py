"""Pass an upstream's answer on as it arrives."""

import contextlib
from collections.abc import Mapping

import aiohttp
from aiohttp import web

HOP_BY_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding", "upgrade"}
NO_TIMEOUT = aiohttp.ClientTimeout(sock_connect=20)


async def stream(
    request: web.BaseRequest, upstream: aiohttp.ClientResponse, changed: Mapping[str, str] = {}
) -> web.StreamResponse:
    headers = [pair for pair in upstream.headers.items() if pair[0].lower() not in HOP_BY_HOP]
    response = web.StreamResponse(status=upstream.status, headers=headers)
    response.headers.update(changed)
    await response.prepare(request)
    with contextlib.suppress(ConnectionError):  # the caller left
        async for chunk in upstream.content.iter_any():
            await response.write(chunk)
    return response
