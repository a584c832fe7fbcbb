"""Whether anyone is working. RQ's own record of a killed worker lingers for minutes."""

import contextlib
import threading
import time
from collections.abc import Sequence

from redis import RedisError

from fleet.settings import settings
from fleet.store.duties import Duty
from jobs.queue import queues, redis_keys


def keep(queue_names: Sequence[str]) -> None:
    def beat() -> None:
        connection = queues.connect()  # its own, since the worker forks
        while True:
            with contextlib.suppress(RedisError):
                for name in queue_names:
                    life = int(settings().dead_after_seconds * 1000)
                    connection.set(redis_keys.worker_alive(name), 1, px=life)
            time.sleep(settings().heartbeat_seconds)

    threading.Thread(target=beat, daemon=True).start()


def warnings(duties: Sequence[Duty]) -> list[str]:
    found = []
    if any(duty.silent for duty in duties if duty.name == "sweep"):
        found.append("Playguard is silent, so no Genie is being healed. Is the schedule running?")
    try:
        idle = [
            name
            for name in queues.QUEUES
            if not queues.redis().exists(redis_keys.worker_alive(name))
        ]
    except RedisError:
        return [*found, "Redis does not answer, so no job can start."]
    if idle:
        found.append(f"The workers are silent: none serves the queue {', '.join(idle)}.")
    return found
