"""A Redis lock that only its holder releases, and that is taken over once its holder is silent."""

import contextlib
import threading
import uuid
from collections.abc import Iterator

from redis import RedisError

from fleet.settings import settings
from jobs.queue import redis_keys
from jobs.queue.queues import redis

# KEYS: lock, heartbeat, queued marker. ARGV: token, the lock's life, a heartbeat's life.
_ACQUIRE = """
redis.call('del', KEYS[3])
if redis.call('exists', KEYS[2]) == 0 then redis.call('del', KEYS[1]) end
if not redis.call('set', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return 0 end
redis.call('set', KEYS[2], ARGV[1], 'PX', ARGV[3])
return 1
"""
# If Redis lost everything and nobody else came first, the holder takes its lock again.
_BEAT = """
redis.call('set', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])
if redis.call('get', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('set', KEYS[2], ARGV[1], 'PX', ARGV[3])
return 1
"""
_RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1], KEYS[2]) end"


class Lock:
    def __init__(self, name: str, seconds: float = 0) -> None:
        self.lost = False
        self._seconds = seconds or settings().deploy_seconds
        self._keys = [redis_keys.lock(name), redis_keys.heartbeat(name), redis_keys.queued(name)]
        self._token = uuid.uuid4().hex
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def acquire(self) -> bool:
        if acquired := self._run(_ACQUIRE):
            self._heart.start()
        return acquired

    def release(self) -> None:
        self._released.set()
        self._heart.join()  # or a last beat could take the lock again
        with contextlib.suppress(RedisError):
            self._run(_RELEASE)

    def _beat(self) -> None:
        while not self.lost and not self._released.wait(settings().heartbeat_seconds):
            with contextlib.suppress(RedisError):
                self.lost = not self._run(_BEAT)

    def _run(self, script: str) -> bool:
        lives = (self._seconds + 60, settings().dead_after_seconds)
        arguments = [self._token, *(str(int(seconds * 1000)) for seconds in lives)]
        return bool(redis().eval(script, len(self._keys), *self._keys, *arguments))


@contextlib.contextmanager
def held(name: str, seconds: float = 0) -> Iterator[Lock | None]:
    """Yields None when a living holder has it."""
    lock = Lock(name, seconds)
    if not lock.acquire():
        yield None
        return
    try:
        yield lock
    finally:
        lock.release()
