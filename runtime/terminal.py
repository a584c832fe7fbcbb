"""Join one browser's WebSocket to the CLI's tmux session."""

import asyncio
import contextlib
import os
import termios

from aiohttp import WSMsgType, web

from runtime.tmux import TMUX


async def attach(socket: web.WebSocketResponse) -> None:
    """Binary frames are keys and screen output; a text frame is the window's size."""
    loop = asyncio.get_running_loop()
    ours, theirs = os.openpty()
    client = await asyncio.create_subprocess_exec(
        *("setsid", "--ctty", *TMUX, "attach", "-t", "cli"),
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm-256color"},
    )
    os.close(theirs)
    screen = asyncio.StreamReader()
    output, _ = await loop.connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(ours, "rb", 0)
    )
    keys, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(ours), "wb", 0))

    async def show() -> None:
        with contextlib.suppress(OSError):  # a pty reports its end as EIO
            while chunk := await screen.read(65536):
                await socket.send_bytes(chunk)
        await socket.close()

    showing = asyncio.create_task(show())
    try:
        async for message in socket:
            if message.type is WSMsgType.BINARY:
                keys.write(message.data)
            elif message.type is WSMsgType.TEXT and not output.is_closing():
                size = message.json()
                termios.tcsetwinsize(ours, (size["rows"], size["cols"]))
    finally:
        showing.cancel()
        output.close()
        keys.close()
        with contextlib.suppress(ProcessLookupError):
            client.terminate()
