"""The periodic jobs, by name."""

from collections.abc import Callable

from fleet.store import duties, marquees
from fleet.store.db import transaction
from jobs.playguard import alerts
from jobs.playguard.sweep import sweep
from jobs.playguard.upkeep import upkeep
from jobs.queue import lock, queues


def _on_every_marquee(job: str) -> None:
    with transaction() as db:
        hosts = marquees.every(db)
    for host in hosts:
        if host.ever_ready and host.state.operational and not host.silent_since:
            function = f"jobs.playguard.reaper.{job}"
            queues.enqueue_once(queues.SETUPS, f"{job}:{host.id}", function, str(host.id))


DUTIES: dict[str, Callable[[], None]] = {
    "sweep": sweep,
    "alerts": alerts.review,
    "upkeep": upkeep,
    "reaper": lambda: _on_every_marquee("reap"),
    "maintenance": lambda: _on_every_marquee("maintain"),
}


def perform(name: str) -> None:
    with lock.held(f"duty:{name}") as held:
        with transaction() as db:
            if not (held and duties.begin(db, name)):
                return
        DUTIES[name]()
        with transaction() as db:
            duties.finish(db, name)
