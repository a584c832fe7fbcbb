"""Run the gateway until it is told to end, and then until its open calls have."""

import asyncio
import contextlib
import itertools
import json
import sqlite3
import time
from pathlib import Path

from aiohttp import web
from genai_prices import data_snapshot

from runtime.edge.gateway.calls import Calls
from runtime.edge.gateway.control import Control
from runtime.edge.gateway.grants import Grants
from runtime.edge.gateway.instances import Instances
from runtime.edge.gateway.network.addresses import Addresses
from runtime.edge.gateway.network.allow_lists import AllowLists
from runtime.edge.gateway.network.squid import Squid
from runtime.edge.gateway.sockets import Sockets
from runtime.edge.gateway.spend.journal import Journal
from runtime.edge.gateway.upstream import Upstreams

ROUND_SECONDS = 0.2
ROUNDS_PER_PRUNE = 18_000
# An MCP stream or a tunnel may never end by itself.
ENDING_SECONDS = 3600
SETTLING_SECONDS = 2


class Gateway:
    def __init__(self, folder: Path, sockets: Path, scratch: Path) -> None:
        data_snapshot.get_snapshot()  # it takes a while, which the first call should not wait for
        addresses = Addresses(json.loads((folder / "config.json").read_text()))
        self._instances = Instances(folder / "instances")
        self._journal = Journal(folder / "journal.db", self._instances.own)
        self._grants = Grants(folder / "chats")
        self._upstreams = Upstreams(addresses, folder)
        self._calls = Calls(self._grants, self._journal, self._upstreams)
        self._allow_lists = AllowLists(self._grants, self._journal, Squid(addresses, scratch))
        self._sockets = Sockets(sockets, self._calls, self._allow_lists)
        control = Control(folder / "keys", self._grants, self._journal)
        self._runner = web.AppRunner(control.application(), access_log=None)
        self.is_to_end = asyncio.Event()

    async def run(self, address: str, port: int) -> None:
        await self._allow_lists.start()
        await self._sockets.keep(self._grants.chats())
        # Last, since an answer here tells a setup that the old gateway may go.
        await self._runner.setup()
        await web.TCPSite(self._runner, address, port).start()
        try:
            await self._serve()
            await self._end()
        finally:
            await self._upstreams.close()
            self._instances.close()

    async def _serve(self) -> None:
        for count in itertools.count():
            if self.is_to_end.is_set():
                return
            await self._sockets.keep(self._grants.chats() if self._instances.is_newest() else [])
            with contextlib.suppress(sqlite3.Error):  # on a full disk, each call says so
                self._journal.close_all_but(self._calls.models.open_ids, self._instances.others())
                if count % ROUNDS_PER_PRUNE == 0:
                    self._journal.prune()
            await asyncio.sleep(ROUND_SECONDS)

    async def _end(self) -> None:
        self._instances.retire()
        await self._sockets.keep([])
        await asyncio.gather(self._runner.cleanup(), asyncio.sleep(SETTLING_SECONDS))
        until = time.monotonic() + ENDING_SECONDS
        while (self._calls.open + self._allow_lists.open) and time.monotonic() < until:
            await asyncio.sleep(ROUND_SECONDS)
