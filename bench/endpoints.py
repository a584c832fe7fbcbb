"""usage: python -m bench.endpoints FILE. Stands in for Marquees: one TLS port for each.

FILE lists each one's certificate, the names that hang, and whether it hangs as a whole.
The ports are printed as JSON.
"""

import asyncio
import contextlib
import json
import socket
import ssl
import sys
from pathlib import Path
from typing import Any

from fleet.support import open_files

ESTABLISHED = 1  # the first byte of TCP_INFO


async def serve(listener: socket.socket, marquee: dict[str, Any]) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(marquee["pem"])
    listener.setblocking(False)
    async with asyncio.TaskGroup() as clients:
        while True:
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
            # One process plays fifty servers, and has no CPU to spare for a client that has left.
            if client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != ESTABLISHED:
                client.close()
            elif marquee["hangs"]:
                clients.create_task(hang(client))
            else:
                clients.create_task(answer(client, context, marquee["hanging"]))
            await asyncio.sleep(0)


async def answer(client: socket.socket, context: ssl.SSLContext, hanging: list[str]) -> None:
    reader = asyncio.StreamReader()
    with contextlib.suppress(OSError, asyncio.IncompleteReadError):
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: asyncio.StreamReaderProtocol(reader), client, ssl=context
        )
        with contextlib.closing(transport):
            while True:  # as Traefik does, it keeps the connection open
                request = (await reader.readuntil(b"\r\n\r\n")).decode()
                if request.partition("Host: ")[2].partition(".")[0] not in hanging:
                    transport.write(
                        b'HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n{"state": "idle"}'
                    )


async def hang(client: socket.socket) -> None:
    """Never answer the handshake."""
    with client, contextlib.suppress(OSError):
        while await asyncio.get_running_loop().sock_recv(client, 4096):
            pass


async def main() -> None:
    marquees = json.loads(Path(sys.argv[1]).read_text())
    listeners = [socket.create_server(("127.0.0.1", 0), backlog=512) for _ in marquees]
    print(json.dumps([each.getsockname()[1] for each in listeners]), flush=True)
    await asyncio.gather(*map(serve, listeners, marquees))


if __name__ == "__main__":
    open_files.allow(10_000)
    asyncio.run(main())
