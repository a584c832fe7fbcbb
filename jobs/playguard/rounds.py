"""Ask many Genies at once. The TLS handshake is most of the cost, so a Marquee's share theirs."""

import asyncio
import dataclasses
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar
from uuid import UUID

from fleet.genies.connections import Connections
from fleet.genies.probes import Endpoint
from fleet.store.overview import Genie
from fleet.support import loop, open_files
from jobs.queue import queues, redis_keys

R = TypeVar("R")
# A lane takes its next Genie when the last has answered, or has kept it waiting for a moment.
# Few lanes keep the CPU's queue short. That wait counts against each Genie's time, and one
# that is given up on costs a new handshake, so a long queue would only ever get longer.
LANES, MOMENT_SECONDS = 64, 0.06
MOST_UNANSWERED = 1000


def ask_all(genies: Sequence[Genie], ask: Callable[[Genie, Endpoint], Awaitable[R]]) -> list[R]:
    """Ask every Genie, and return the answers in their order."""
    slow = {os.fsdecode(chat_id) for chat_id in queues.redis().hkeys(redis_keys.TIMEOUTS)}
    return loop.run(_ask_all(genies, ask, slow))


async def _ask_all(
    genies: Sequence[Genie], ask: Callable[[Genie, Endpoint], Awaitable[R]], slow: set[str]
) -> list[R]:
    kept: dict[UUID, Connections] = {}
    asked: dict[UUID, asyncio.Future[R]] = {}
    room = asyncio.Semaphore(open_files.allow(4 * MOST_UNANSWERED) // 4)
    # Those that hung last time come first, so that their wait overlaps the rest.
    # Then by slot, so that a Marquee's connection is free again when its next turn comes.
    waiting = iter(sorted(genies, key=lambda g: (str(g.chat.id) not in slow, g.chat.slot)))

    def shared(genie: Genie) -> Endpoint:
        if genie.marquee.tls == "per-name":
            return genie.endpoint
        if genie.marquee.id not in kept:
            kept[genie.marquee.id] = genie.endpoint.connections()
        return dataclasses.replace(genie.endpoint, kept=kept[genie.marquee.id])

    async def lane() -> None:
        for genie in waiting:
            await room.acquire()
            answer = asked[genie.chat.id] = asyncio.ensure_future(ask(genie, shared(genie)))
            answer.add_done_callback(lambda _: room.release())
            await asyncio.wait([answer], timeout=MOMENT_SECONDS)

    try:
        await asyncio.gather(*(lane() for _ in range(LANES)))
        return [await asked[genie.chat.id] for genie in genies]
    finally:
        await asyncio.gather(*(each.end() for each in kept.values()))
