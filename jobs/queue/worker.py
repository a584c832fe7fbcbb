"""An RQ worker. It forks for each job, so a job that dies or leaks takes nothing with it."""

from collections.abc import Sequence
from typing import Any

from rq import Worker
from rq.job import Job
from rq.serializers import JSONSerializer

from fleet.errors import NotFoundError
from jobs.ansible import playbooks
from jobs.playguard import backup_schedule, duties, look, reaper  # noqa: F401
from jobs.queue import (
    errands,  # noqa: F401
    queues,
    worker_health,
)
from jobs.routines import forge_calls  # noqa: F401
from jobs.work import backups as backup_work  # noqa: F401

# Imported before the fork, which saves every job a third of a second.
from jobs.work import (
    checkup,  # noqa: F401
    converge,  # noqa: F401
    leftovers,  # noqa: F401
    readings,  # noqa: F401
    setup,  # noqa: F401
    sign_outs,  # noqa: F401
)
from jobs.work import logins as login_work  # noqa: F401


class _Worker(Worker):
    max_connection_wait_time = 2  # by default it sleeps up to a minute after Redis is back

    def handle_exception(self, job: Job, *exception: Any) -> None:
        # What a job works on may be removed under it, and then there is nothing left to do.
        if not isinstance(exception[1], NotFoundError):
            super().handle_exception(job, *exception)

    def subscribe(self) -> None:
        """Skip RQ's command channel. It is unused, and leaving it can stall a shutdown."""

    def unsubscribe(self) -> None:
        pass


def work(queue_names: Sequence[str]) -> None:
    """Serve these queues, the most urgent first. Whoever deploys also takes teardowns."""
    served = {*queue_names, *([queues.TEARDOWNS] if queues.CHATS in queue_names else [])}
    queue_names = [name for name in queues.QUEUES if name in served]
    playbooks.remove_abandoned_folders()
    worker_health.keep(queue_names)
    # A connection of its own: RQ gives it the long timeout that its blocking reads need.
    worker = _Worker(queue_names, connection=queues.connect(), serializer=JSONSerializer)
    worker.work(logging_level="WARNING")
