"""One WebSocket from geniectl: a command of `genie`, or a connection to a port.

The first frame is JSON: `{"run": [ARGUMENTS], "terminal": {"rows", "cols", "name"}}`, where the
terminal is optional, or `{"port": N}`. After that:

- geniectl sends input as binary frames, and as JSON `{"end": true}` or a new `{"rows", "cols"}`.
- The Genie sends output as binary frames, each after a byte 1, or 2 for standard error. Its last
  frame is JSON: `{"status": N}` or `{"error": TEXT}`.
"""

import asyncio
import contextlib
import os
from typing import Any

from aiohttp import WSMsgType, web

from runtime.genie.access import child, ports
from runtime.genie.access.racing import until_one_ends

GENIE = ["/usr/local/bin/genie"]
PING_SECONDS = 5


async def serve(request: web.Request) -> web.WebSocketResponse:
    # No heartbeat: its answer can wait behind input for as long as the command does not read.
    socket = web.WebSocketResponse(compress=False)
    await socket.prepare(request)
    wish = await socket.receive_json(timeout=30)
    try:
        await (_connect(socket, int(wish["port"])) if "port" in wish else _run(socket, wish))
    except OSError as error:
        with contextlib.suppress(ConnectionError):
            await socket.send_json({"error": error.strerror or str(error)})
    await socket.close()
    return socket


async def _run(socket: web.WebSocketResponse, wish: dict[str, Any]) -> None:
    size = wish.get("terminal")
    environment = {**os.environ, **({"TERM": _known(size["name"])} if size else {})}
    async with child.started([*GENIE, *wish["run"]], environment, size) as command:

        async def pass_on(number: int, output: asyncio.StreamReader) -> None:
            while chunk := await command.read(output):
                await socket.send_bytes(bytes([number]) + chunk)

        async def give_output() -> None:
            await asyncio.gather(*(pass_on(*each) for each in enumerate(command.outputs, 1)))
            status = await command.process.wait()
            await socket.send_json({"status": 128 - status if status < 0 else status})

        async def take_input() -> None:
            async for message in socket:
                if message.type is WSMsgType.BINARY:
                    await command.write(message.data)
                elif message.type is WSMsgType.TEXT and "end" in message.json():
                    command.input.close()
                elif message.type is WSMsgType.TEXT:
                    command.resize(message.json())

        await until_one_ends(give_output(), take_input(), _while_it_is_there(socket))


async def _connect(socket: web.WebSocketResponse, port: int) -> None:
    reader, writer = await asyncio.open_connection(ports.address_of(port), port)

    async def give_output() -> None:
        while chunk := await reader.read(child.CHUNK_BYTES):
            await socket.send_bytes(b"\1" + chunk)
        await socket.send_json({"status": 0})

    async def take_input() -> None:
        async for message in socket:
            with contextlib.suppress(OSError):  # what it has said by then is still passed on
                if message.type is WSMsgType.BINARY:
                    writer.write(message.data)
                    await writer.drain()
                else:
                    writer.write_eof()

    with contextlib.closing(writer):
        await until_one_ends(give_output(), take_input(), _while_it_is_there(socket))


async def _while_it_is_there(socket: web.WebSocketResponse) -> None:
    """Only a write shows that a client has left while its input is not being read."""
    while True:
        await asyncio.sleep(PING_SECONDS)
        await socket.ping()


def _known(terminal: str) -> str:
    """Programs refuse a terminal that the image has no entry for, such as kitty's."""
    is_known = terminal and os.path.isfile(f"/usr/share/terminfo/{terminal[0]}/{terminal}")  # noqa: PTH113
    return terminal if is_known else "xterm-256color"
