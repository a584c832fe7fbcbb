"""Take a Genie's connections to Squid, tell Squid which names are listed, and record the others."""

import asyncio
import contextlib
import functools
import re
import sqlite3
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runtime import forwarding
from runtime.edge.gateway.grants import Grant, Grants
from runtime.edge.gateway.network.squid import Squid
from runtime.edge.gateway.spend.journal import Journal

# The image's build wrote down where its package managers turn to.
PRESETS = Path("/opt/gateway/presets")
MOST_AT_ONCE = 256  # for each Genie
# A Genie's refused names are recorded once in this time, and only so many of them.
QUIET_SECONDS, MOST_RECORDED = 60, 20


class AllowLists:
    def __init__(self, grants: Grants, journal: Journal, squid: Squid) -> None:
        self._grants, self._journal, self._squid = grants, journal, squid
        self.open: Counter[str] = Counter()
        self._chat_at_port: dict[str, str] = {}
        self._recorded: dict[str, dict[str, float]] = defaultdict(dict)

    async def start(self) -> None:
        self._server = await asyncio.start_unix_server(self._answer, self._squid.questions)

    async def handle(
        self, chat: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.open[chat] += 1
        try:
            if self.open[chat] <= MOST_AT_ONCE:
                squid = await self._squid.connect()
                # Squid knows a connection by the port that it comes from.
                self._chat_at_port[str(squid[1].get_extra_info("sockname")[1])] = chat
                await forwarding.join((reader, writer), squid)
        finally:
            self.open[chat] -= 1
            writer.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            question, source, host, port, *_ = [*line.decode(errors="replace").split(), "", "", ""]
            grant = self._grants.of(self._chat_at_port.get(source, "nobody"))
            name = unquote(host).lower().strip("[]").removesuffix(".")
            is_allowed = grant is not None and is_listed(grant.hosts, name, port)
            if grant and not is_allowed:
                self._record(grant, name)
            writer.write(f"{question} {'OK' if is_allowed else 'ERR'}\n".encode())

    def _record(self, grant: Grant, name: str) -> None:
        now = time.time()
        recent = {n: at for n, at in self._recorded[grant.chat].items() if at > now - QUIET_SECONDS}
        is_new = name not in recent and len(recent) < MOST_RECORDED
        if is_new and re.fullmatch(r"[a-z0-9_.:-]{1,253}", name):
            self._recorded[grant.chat] = recent | {name: now}
            whose = {"installation": grant.installation, "chat": grant.chat, "agent": grant.agent}
            entry = {"kind": "refusal", "id": str(uuid.uuid4()), "at": now, "name": name}
            with contextlib.suppress(sqlite3.Error):
                self._journal.add(entry | whose)


def is_listed(hosts: Iterable[str], name: str, port: str) -> bool:
    """An entry is NAME, *.NAME, @PRESET, or NAME:PORT for an address in the Agent's settings."""
    return any(
        each in (name, f"{name}:{port}") or (each.startswith("*.") and name.endswith(each[1:]))
        for entry in hosts
        for each in (_preset(entry[1:]) if entry.startswith("@") else [entry])
    )


@functools.cache
def _preset(name: str) -> list[str]:
    return [urlsplit(url).hostname or "" for url in (PRESETS / name).read_text().split()]
