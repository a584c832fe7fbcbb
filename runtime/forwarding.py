"""Pass requests, answers and whole connections on as they arrive."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

HOP_BY_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding", "upgrade"}
NO_TIMEOUT = aiohttp.ClientTimeout(sock_connect=20)
MOST_REQUESTS = 5  # for one call, with its redirects
CHUNK_BYTES = 65536

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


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


@contextlib.asynccontextmanager
async def within_one_server(
    session: aiohttp.ClientSession,
    method: str,
    url: URL,
    headers: Mapping[str, str],
    body: Callable[[], Any],
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Send a request that holds a token. Only a redirect to the same server is followed."""
    for _ in range(MOST_REQUESTS):
        async with session.request(
            *(method, url),
            headers=headers,
            data=body(),
            skip_auto_headers=["Accept-Encoding", "Content-Type"],
            allow_redirects=False,
        ) as upstream:
            if (moved := moved_within_the_server(url, upstream)) is None:
                yield upstream
                return
        url = moved
    raise web.HTTPBadGateway(text=f"{url.host} redirects too often.")


def moved_within_the_server(url: URL, answer: aiohttp.ClientResponse) -> URL | None:
    """Return where a redirect leads, if that is another path of the same server."""
    if answer.status not in (301, 302, 307, 308):
        return None
    target = url.join(URL(answer.headers.get("Location", ""), encoded=True))
    # A server behind a proxy often knows neither its outer scheme nor its port.
    is_same = target.host == url.host and target.explicit_port in (None, url.port)
    is_moved = is_same and target.raw_path_qs != url.raw_path_qs
    return on_the_server(url, target.raw_path_qs) if is_moved else None


def on_the_server(server: URL, path_and_query: str) -> URL:
    return URL(f"{server.origin()}/{path_and_query.removeprefix('/')}", encoded=True)


async def join(one: Streams, other: Streams) -> None:
    """Copy between two connections until both have ended, or one has broken."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while chunk := await reader.read(CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()
            writer.write_eof()
        except OSError:
            one[1].close()
            other[1].close()

    with contextlib.closing(one[1]), contextlib.closing(other[1]):
        await asyncio.gather(copy(one[0], other[1]), copy(other[0], one[1]))
