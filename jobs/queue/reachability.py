"""Whether SSH gets through to a Marquee, so that a dead one holds one worker and not all.

Losing this, as when Redis is flushed, costs only time.
"""

import contextlib
from uuid import UUID

from redis import RedisError

from fleet.marquees import ssh
from fleet.settings import settings
from jobs.queue import queues, redis_keys

UP, DOWN = b"up", b"down"


def state(marquee_id: UUID) -> bytes | None:
    found: bytes | None = queues.redis().get(redis_keys.reachability(marquee_id))  # type: ignore[assignment]
    return found


def note(marquee_id: UUID, found: bytes | None) -> None:
    """Record the answer. Each sweep checks a host that is down, and "up" soon expires."""
    life = settings().sweep_seconds * (6 if found == DOWN else 1)
    with contextlib.suppress(RedisError), queues.redis().pipeline() as pipeline:
        pipeline.delete(
            redis_keys.reachability(marquee_id), redis_keys.reachability_scout(marquee_id)
        )
        if found:
            pipeline.set(redis_keys.reachability(marquee_id), found, px=int(life * 1000))
        pipeline.execute()


def may_try(marquee_id: UUID) -> bool:
    """Whether a job may connect. While nothing is known, only one job finds out."""
    key, life = redis_keys.reachability_scout(marquee_id), ssh.CONNECT_SECONDS + 5
    return bool(state(marquee_id) or queues.redis().set(key, 1, nx=True, ex=life))
