"""Ask many Genies at once. The TLS handshake is most of the cost, so a Marquee's share theirs."""

import dataclasses
import ssl
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar
from uuid import UUID

from fleet.genies.probes import Endpoint, concurrently
from fleet.store.overview import Genie

R = TypeVar("R")


def ask_all(
    genies: Sequence[Genie], ask: Callable[[Genie, Endpoint], R], slow: Collection[str] = ()
) -> list[R]:
    """Ask every Genie.

    Those known to be slow go first, so that their wait overlaps the work on the others.
    """
    spare: dict[UUID, list[ssl.SSLSocket]] = defaultdict(list)

    def one(genie: Genie) -> R:
        shared = None if genie.marquee.tls == "per-name" else spare[genie.marquee.id]
        return ask(genie, dataclasses.replace(genie.endpoint, spare=shared))

    # By slot, so that a Marquee's connection is free again when its next turn comes.
    in_turn = sorted(genies, key=lambda genie: (str(genie.chat.id) not in slow, genie.chat.slot))
    try:
        return concurrently(one, in_turn)
    finally:
        for connection in [each for connections in spare.values() for each in connections]:
            connection.close()
