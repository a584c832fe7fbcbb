"""Offer the gateway's sockets as ports on loopback, since the CLIs and Git want a URL."""

import asyncio
import contextlib
import functools
import json
import time
from pathlib import Path

import aiohttp

from runtime import forwarding
from runtime.edge.gateway import terms
from runtime.edge.gateway.terms import Token
from runtime.genie.config import Config

SOCKETS = Path("/run/gateway")
# A gateway that has died is back within this time, and a call that waits for it is not lost.
PATIENCE_SECONDS = 60
AWAY = "The Marquee's gateway does not answer. Playguard repairs it, and so does repair.yml."


async def start(settings: Config) -> None:
    for name, key in ((terms.CALLS_SOCKET, "port"), (terms.PROXY_SOCKET, "proxyPort")):
        if port := settings.gateway.get(key):
            handle = functools.partial(_pass_on, SOCKETS / name)
            await asyncio.start_server(handle, "127.0.0.1", port, backlog=1024)


def token_of_task(settings: Config, task_id: str, budget: float) -> str:
    return str(Token(settings.gateway["token"], task_id, budget)) if settings.gateway else ""


def cli_environment(settings: Config, token: str) -> dict[str, str]:
    """Return the CLI's environment, with a task's token in place of the Genie's."""
    own = settings.gateway.get("token")
    return {
        name: token if held == own else held for name, held in settings.cli_environment().items()
    }


async def used_up_budget(token: str) -> str | None:
    """Say which budget is used up, if one is. None means that the gateway did not answer."""
    connector = aiohttp.UnixConnector(str(SOCKETS / terms.CALLS_SOCKET))
    timeout, headers = aiohttp.ClientTimeout(total=10), {"Authorization": f"Bearer {token}"}
    with contextlib.suppress(aiohttp.ClientError, TimeoutError):
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout) as session,
            session.get("http://gateway/budget", headers=headers, raise_for_status=True) as answer,
        ):
            return str((await answer.json())["used_up"])
    return None


async def _pass_on(
    socket: Path, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    until = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < until:
        try:
            gateway = await asyncio.open_unix_connection(socket)
        except OSError:
            await asyncio.sleep(0.1)
        else:
            return await forwarding.join((reader, writer), gateway)
    body = json.dumps(terms.refusal(503, AWAY))
    head = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json"
    writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    # Closing with the request unread would reset the connection, and lose the answer.
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while await reader.read(forwarding.CHUNK_BYTES):
            pass
    return None
