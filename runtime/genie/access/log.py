"""The container's own log, from its view of Docker, so that the panel needs no SSH to read it."""

import aiohttp
from aiohttp import web

SOCKET = "/run/docker/docker.sock"
MOST_BYTES = 200_000


async def last_lines(container: str, count: int) -> str:
    """Return them whole, since part of a secret would not be recognised."""
    query = {"stdout": 1, "stderr": 1, "timestamps": 1, "tail": count}
    kept = bytearray()
    try:
        async with (
            aiohttp.ClientSession(
                "http://docker",
                connector=aiohttp.UnixConnector(SOCKET),
                timeout=aiohttp.ClientTimeout(10),
                raise_for_status=True,
            ) as docker,
            docker.get(f"/containers/{container}/logs", params=query) as reply,
        ):
            # Each piece follows eight bytes, of which the last four are its length.
            while first := await reply.content.read(1):
                head = first + await reply.content.readexactly(7)
                kept += await reply.content.readexactly(int.from_bytes(head[4:]))
                del kept[:-MOST_BYTES]
    except (aiohttp.ClientError, OSError, EOFError):
        raise web.HTTPServiceUnavailable(text="Docker does not answer here.") from None
    return (kept.partition(b"\n")[2] if len(kept) == MOST_BYTES else kept).decode(errors="replace")
