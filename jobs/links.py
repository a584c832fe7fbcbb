"""Whether SSH gets through to a Marquee, so that a dead one holds one worker and not all.

Losing this, as when Redis is flushed, costs only time.
"""

import contextlib
from uuid import UUID

from redis import RedisError

from fleet import ssh
from fleet.settings import settings
from jobs import queues

UP, DOWN = b"up", b"down"


def state(marquee_id: UUID) -> bytes | None:
    found: bytes | None = queues.redis().get(f"genie:link:{marquee_id}")  # type: ignore[assignment]
    return found


def note(marquee_id: UUID, found: bytes | None) -> None:
    """A link that is down is looked at by every sweep. One that is up is soon forgotten."""
    life = settings().sweep_seconds * (6 if found == DOWN else 1)
    with contextlib.suppress(RedisError), queues.redis().pipeline() as pipeline:
        pipeline.delete(f"genie:link:{marquee_id}", f"genie:link-scout:{marquee_id}")
        if found:
            pipeline.set(f"genie:link:{marquee_id}", found, px=int(life * 1000))
        pipeline.execute()


def may_try(marquee_id: UUID) -> bool:
    """While nothing is known, one job finds out, and the others give their workers back."""
    key, life = f"genie:link-scout:{marquee_id}", ssh.CONNECT_SECONDS + 5
    return bool(state(marquee_id) or queues.redis().set(key, 1, nx=True, ex=life))
