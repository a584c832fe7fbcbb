"""Enqueue jobs. Pending work is stored in Postgres, so losing the queues loses no work."""

import contextlib
import functools
import logging
import uuid
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from redis import Redis, RedisError
from rq import Queue
from rq.serializers import JSONSerializer

from fleet.settings import settings
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from jobs.queue import redis_keys

# Each has its own workers, so that slow work never holds up quick work. The most urgent is first.
QUEUES = ("sweeps", "teardowns", "hosts", "chats", "copies", "setups")
SWEEPS, TEARDOWNS, HOSTS, CHATS, COPIES, SETUPS = QUEUES
# Six images may have to be built.
SETUP_SECONDS = 2 * 3600

log = logging.getLogger(__name__)


def connect() -> Redis:
    url = settings().redis_url or f"unix://{settings().redis_socket}"
    return Redis.from_url(url, socket_connect_timeout=5)


@functools.cache
def redis() -> Redis:
    return connect()


def queue(name: str) -> Queue:
    return Queue(name, connection=redis(), serializer=JSONSerializer)


def enqueue_once(
    queue_name: str, name: str, function: str, *arguments: str, first: bool = False
) -> bool:
    """Enqueue, unless the work of that name is queued or running. Arguments are ids only."""
    marker, lifetime = redis_keys.queued(name), int(settings().dead_after_seconds * 1000)
    if redis().exists(redis_keys.heartbeat(name)):
        return False
    job_id = uuid.uuid4().hex
    if not redis().set(marker, job_id, nx=True, px=lifetime):
        # The marker lives on only while its job waits, so a job that was lost blocks nothing.
        waiting: Any = redis().get(marker)
        if waiting and redis().lpos(queue(queue_name).key, waiting) is not None:
            redis().pexpire(marker, lifetime)
        elif waiting and name.startswith("chat:"):
            _move(waiting.decode(), queue_name)
        return False
    # A last resort, since each playbook run has a limit of its own.
    longest = {"copy": 5 * settings().copy_seconds, "setup": SETUP_SECONDS}
    timeout = int(longest.get(name.partition(":")[0], settings().deploy_seconds)) + 120
    queue(queue_name).enqueue_call(
        function,
        arguments,
        job_id=job_id,
        timeout=timeout,
        result_ttl=0,
        failure_ttl=3600,
        at_front=first,
    )
    return True


def _move(job_id: str, queue_name: str) -> None:
    """Move a waiting deploy that has become a teardown to that queue, or the reverse."""
    other = queue(TEARDOWNS if queue_name == CHATS else CHATS)
    if (job := other.fetch_job(job_id)) and other.remove(job):
        queue(queue_name).enqueue_job(job)


def enqueue_chat(chat: Chat) -> None:
    """Enqueue the chat's job. A teardown has its own queue, and a repair goes ahead of starts."""
    with _or_at_the_next_tick():
        queue_name = CHATS if chat.playbook == "deploy" else TEARDOWNS
        repairing = chat.status == "pending" and bool(chat.recovery_action) and not chat.attempts
        job = ("jobs.work.converge.converge", str(chat.id))
        enqueue_once(queue_name, f"chat:{chat.id}", *job, first=repairing)


def enqueue_setup(marquee_id: UUID) -> None:
    with _or_at_the_next_tick():
        enqueue_once(SETUPS, f"setup:{marquee_id}", "jobs.work.setup.set_up", str(marquee_id))


def enqueue_checkup(marquee_id: UUID) -> None:
    with _or_at_the_next_tick():
        enqueue_once(HOSTS, f"checkup:{marquee_id}", "jobs.work.checkup.check", str(marquee_id))


def enqueue_copy(copy: Copy) -> None:
    """Enqueue a copy. A restore or a move goes ahead of backups, since someone waits for it."""
    with _or_at_the_next_tick():
        job = ("jobs.work.backups.carry_out", str(copy.id), str(copy.repository_id))
        enqueue_once(COPIES, f"copy:{copy.repository_id}", *job, first=bool(copy.target_id))


def enqueue_look(marquee_id: UUID, suspects: Sequence[str] = ()) -> None:
    with _or_at_the_next_tick():
        function = "jobs.playguard.look.look"
        enqueue_once(HOSTS, f"look:{marquee_id}", function, str(marquee_id), *suspects, first=True)


def enqueue_login(attempt_id: UUID, *arguments: object) -> None:
    with _or_at_the_next_tick():
        function = "jobs.work.logins.start"
        enqueue_once(CHATS, f"login:{attempt_id}", function, *map(str, (attempt_id, *arguments)))


def enqueue_reap(marquee_id: UUID) -> None:
    with _or_at_the_next_tick():
        enqueue_once(SETUPS, f"reap:{marquee_id}", "jobs.playguard.reaper.reap", str(marquee_id))


def enqueue_leftovers(marquee_id: UUID) -> None:
    with _or_at_the_next_tick():
        enqueue_once(
            TEARDOWNS, f"leftovers:{marquee_id}", "jobs.work.leftovers.settle", str(marquee_id)
        )


def enqueue_sign_outs() -> None:
    with _or_at_the_next_tick():
        enqueue_once(TEARDOWNS, "sign-outs", "jobs.work.sign_outs.tell_genies", first=True)


def enqueue_deliveries() -> None:
    with _or_at_the_next_tick():
        enqueue_once(HOSTS, "deliveries", "jobs.playguard.alerts.deliver")


def enqueue_backup_timers() -> None:
    with _or_at_the_next_tick():
        enqueue_once(SWEEPS, "backup-timers", "jobs.playguard.backup_schedule.request_due")


def enqueue_forge(routine_id: UUID) -> None:
    with _or_at_the_next_tick():
        enqueue_once(
            HOSTS, f"forge:{routine_id}", "jobs.routines.forge_calls.call", str(routine_id)
        )


def enqueue_duty(name: str) -> None:
    with _or_at_the_next_tick():
        enqueue_once(SWEEPS, f"duty:{name}", "jobs.playguard.duties.perform", name)


@contextlib.contextmanager
def _or_at_the_next_tick() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        log.warning("The work is recorded, and starts when Redis answers again: %s", error)
