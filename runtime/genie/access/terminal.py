"""Join one browser's WebSocket to a tmux session: the CLI's, or the shell's."""

import os
from collections.abc import Callable, Mapping

from aiohttp import WSMsgType, web

from runtime.genie.access import child
from runtime.genie.access.racing import as_long_as, until_one_ends
from runtime.genie.tmux import TMUX, Tmux

SESSION_ENDED = 4401


async def attach(
    socket: web.WebSocketResponse,
    tmux: Tmux,
    wish: Mapping[str, str],
    is_signed_in: Callable[[], bool],
) -> None:
    """Binary frames are keys and screen output. A text frame is the window's size."""
    session = "shell" if wish.get("session") == "shell" else "cli"
    if session == "shell":
        await tmux.open_shell()
    # Such a client sets the size only while it is alone, so a phone shrinks no desktop's terminal.
    flags = ("-f", "ignore-size") if "modest" in wish else ()
    command = [*TMUX, "attach", *flags, "-t", session]
    size = {"rows": int(wish.get("rows", 40)), "cols": int(wish.get("cols", 120))}
    async with child.started(command, {**os.environ, "TERM": "xterm-256color"}, size) as client:

        async def show() -> None:
            while chunk := await client.read(client.outputs[0]):
                await socket.send_bytes(chunk)

        async def take_keys() -> None:
            async for message in socket:
                if message.type is WSMsgType.BINARY and is_signed_in():
                    await client.write(message.data)
                elif message.type is WSMsgType.TEXT:
                    client.resize(message.json())

        await until_one_ends(show(), take_keys(), as_long_as(is_signed_in))
    await socket.close(code=1000 if is_signed_in() else SESSION_ENDED)
