"""The periodic jobs, by name."""

from collections.abc import Callable
from datetime import timedelta

from fleet.settings import settings
from fleet.store import (
    duties,
    events,
    firings,
    incidents,
    marquees,
    revisions,
    spend,
    submissions,
    tasks,
)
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


def _maintain() -> None:
    with transaction() as db:
        if kept := timedelta(days=settings().audit_days):
            events.prune(db, kept)
            incidents.prune(db, kept)
            firings.prune(db, kept)
        if kept := timedelta(days=settings().task_days):
            tasks.prune(db, kept)
        revisions.prune(db)
        spend.prune(db)
        submissions.prune(db)
    _on_every_marquee("maintain")


DUTIES: dict[str, Callable[[], None]] = {
    "sweep": sweep,
    "alerts": alerts.review,
    "upkeep": upkeep,
    "reaper": lambda: _on_every_marquee("reap"),
    "maintenance": _maintain,
}


def perform(name: str) -> None:
    with lock.held(f"duty:{name}") as held:
        with transaction() as db:
            if not (held and duties.begin(db, name)):
                return
        DUTIES[name]()
        with transaction() as db:
            duties.finish(db, name)
