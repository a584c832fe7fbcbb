"""Give each Genie its sockets, in the folder that only it has mounted."""

import asyncio
import contextlib
import functools
import os
import socket
from collections.abc import Collection
from pathlib import Path

from aiohttp import web

from runtime.edge.gateway import terms
from runtime.edge.gateway.calls import MOST_AT_ONCE, Calls
from runtime.edge.gateway.network.allow_lists import AllowLists

BACKLOG = 1024


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


class Sockets:
    def __init__(self, folder: Path, calls: Calls, allow_lists: AllowLists) -> None:
        self._folder, self._calls, self._allow_lists = folder, calls, allow_lists
        self._served: dict[Path, tuple[int, asyncio.Server]] = {}

    async def keep(self, chats: Collection[str]) -> None:
        """Serve these chats and no others. A socket that is gone or another's is replaced."""
        names = (terms.CALLS_SOCKET, terms.PROXY_SOCKET)
        wanted = {self._folder / chat / name for chat in chats for name in names}
        for path, (inode, server) in list(self._served.items()):
            if path not in wanted or _inode(path) != inode:
                del self._served[path]
                # Later, since a Genie may have connected just before the socket was replaced.
                asyncio.get_running_loop().call_later(1, server.close)
        for path in wanted - self._served.keys():
            with contextlib.suppress(OSError):  # a stop removed the folder, or the disk is full
                self._served[path] = await self._listen(path)

    async def _listen(self, path: Path) -> tuple[int, asyncio.Server]:
        """Listen under another name first. With the rename, there is always one that answers."""
        chat, draft = path.parent.name, path.with_name(os.urandom(4).hex())
        with contextlib.ExitStack() as unless_it_works:
            listener = unless_it_works.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(draft))
            listener.listen(BACKLOG)
            draft.chmod(0o666)
            inode = draft.stat().st_ino
            draft.replace(path)
            unless_it_works.pop_all()
        if path.name == terms.PROXY_SOCKET:
            handle = functools.partial(self._allow_lists.handle, chat)
            return inode, await asyncio.start_unix_server(handle, sock=listener, backlog=BACKLOG)
        http = web.Server(
            functools.partial(self._calls.handle, chat),
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
        )

        def protocol() -> asyncio.Protocol:
            return http() if len(http.connections) < 2 * MOST_AT_ONCE else _HangUp()

        loop = asyncio.get_running_loop()
        return inode, await loop.create_unix_server(protocol, sock=listener, backlog=BACKLOG)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
