"""Whether SSH gets through to a Marquee, so that a dead one holds one worker and not all.

Losing this, as when Redis is flushed, costs only time.
"""

import contextlib
from collections.abc import Iterator
from uuid import UUID

from redis import RedisError

from fleet.settings import settings
from jobs import lock, queues

UP, DOWN = b"up", b"down"


def state(marquee_id: UUID) -> bytes | None:
    found: bytes | None = queues.redis().get(f"genie:link:{marquee_id}")  # type: ignore[assignment]
    return found


def note(marquee_id: UUID, found: bytes | None) -> None:
    """A link that is down is looked at by every sweep. One that is up is soon forgotten."""
    life = settings().sweep_seconds * (6 if found == DOWN else 1)
    with contextlib.suppress(RedisError):
        if found:
            queues.redis().set(f"genie:link:{marquee_id}", found, px=int(life * 1000))
        else:
            queues.redis().delete(f"genie:link:{marquee_id}")


@contextlib.contextmanager
def turn(marquee_id: UUID) -> Iterator[bool]:
    """While nothing is known, one job finds out, and the others give their workers back."""
    if state(marquee_id):
        yield True
        return
    with lock.held(f"scout:{marquee_id}") as scouting:
        yield bool(scouting)
