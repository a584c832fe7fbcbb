"""Join one browser's WebSocket to the CLI's tmux session."""

import asyncio
import contextlib
import os
import termios
from collections.abc import Callable

from aiohttp import WSMsgType, web

from runtime.genie.tmux import TMUX

SESSION_ENDED = 4401


async def attach(socket: web.WebSocketResponse, is_signed_in: Callable[[], bool]) -> None:
    """Join a WebSocket to the session.

    Binary frames are keys and screen output; a text frame is the window's size.
    """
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

    async def end_with_the_session() -> None:
        while is_signed_in():
            await asyncio.sleep(0.5)
        showing.cancel()
        await socket.close(code=SESSION_ENDED)

    showing = asyncio.create_task(show())
    ending = asyncio.create_task(end_with_the_session())
    try:
        async for message in socket:
            if not is_signed_in():
                continue
            if message.type is WSMsgType.BINARY:
                keys.write(message.data)
            elif message.type is WSMsgType.TEXT and not output.is_closing():
                size = message.json()
                termios.tcsetwinsize(ours, (size["rows"], size["cols"]))
    finally:
        showing.cancel()
        if is_signed_in():  # or else it is closing the socket
            ending.cancel()
        output.close()
        keys.close()
        with contextlib.suppress(ProcessLookupError):
            client.terminate()
        await asyncio.wait([ending])
