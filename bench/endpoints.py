"""usage: python -m bench.endpoints FILE. Stands in for Marquees: one TLS port for each.

FILE lists each one's certificate and the names that hang. The ports are printed as JSON.
"""

import asyncio
import functools
import json
import ssl
import sys
from pathlib import Path


async def answer(
    hanging: list[str], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        while True:  # as Traefik does, it keeps the connection open
            request = (await reader.readuntil(b"\r\n\r\n")).decode()
            if any(f"Host: {name}." in request for name in hanging):
                await reader.read()
                return
            writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\n{"state": "idle"}')
    except (OSError, asyncio.IncompleteReadError):
        pass
    finally:
        writer.close()


async def main() -> None:
    ports = []
    for marquee in json.loads(Path(sys.argv[1]).read_text()):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(marquee["pem"])
        serve = functools.partial(answer, marquee["hanging"])
        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context, backlog=256)
        ports.append(server.sockets[0].getsockname()[1])
    print(json.dumps(ports), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
