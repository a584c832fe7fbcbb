"""Look for what is owed, and keep a thread on each gateway, and on each turn and chore."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from uuid import UUID

from fleet.errors import NotFoundError
from fleet.settings import settings
from fleet.store import marquees, overview, sleep, tasks, turns
from fleet.store.db import DATABASE_AWAY, transaction
from fleet.store.events import JOB
from fleet.tasks import placement
from jobs.collector import chores, following, gateways
from jobs.queue import queues
from jobs.rules import task_queue
from jobs.rules import tasks as task_rules

log = logging.getLogger(__name__)


def run_forever() -> None:
    threads: dict[UUID, threading.Thread] = {}
    while True:
        _survive(_round, threads)
        time.sleep(settings().collect_seconds)


def tend_the_queue() -> None:
    """Place the stored turns, wake Genies for them, and interrupt those whose Genie is gone."""
    with transaction() as db:
        agent_ids, orphans = turns.agents_with_stored(db), turns.without_a_genie(db)
        woken = [
            sleep.wake(db, each, JOB, "For a task's branch.") for each in sleep.with_chores(db)
        ]
    for turn in orphans:
        with contextlib.suppress(NotFoundError):
            _lose_genie(turn)
    for agent_id in agent_ids:
        with contextlib.suppress(NotFoundError), transaction() as db:
            if task_queue.has_news(db, agent_id):
                woken += task_queue.advance(db, agent_id)
    for chat in filter(None, woken):
        queues.enqueue_chat(chat)


def _round(threads: dict[UUID, threading.Thread]) -> None:
    tend_the_queue()
    with transaction() as db:
        owed: dict[UUID, Callable[[UUID], None]]
        owed = dict.fromkeys(turns.to_collect(db), following.follow)
        owed |= dict.fromkeys(tasks.with_due_chores(db), chores.carry_out)
        owed |= dict.fromkeys(marquees.with_a_gateway(db), gateways.follow)
    for ended in [key for key, thread in threads.items() if not thread.is_alive()]:
        del threads[ended]
    for key in owed.keys() - threads.keys():
        threads[key] = threading.Thread(target=_survive, args=[owed[key], key], daemon=True)
        threads[key].start()


def _lose_genie(seen: turns.Turn) -> None:
    """The turn is still collected when its Genie is back, and what that says then counts."""
    with transaction() as db:
        task, turn = tasks.get(db, seen.task_id, lock=True), turns.get(db, seen.id)
        if turn != seen or task.chat_id is None:
            return
        genie = overview.get(db, task.chat_id)
        if turn.cancelled_by:
            task_rules.set_state(db, task, turn, "cancelled", f"Cancelled by {turn.cancelled_by}.")
        elif turn.stage == "sent" and task.kind == "task":
            detail = placement.waiting_for(genie.marquee.name, genie.chat)
            task_rules.set_state(db, task, turn, "queued", detail)
        else:
            why = "has failed" if genie.chat.status == "error" else "was stopped"
            task_rules.set_state(db, task, turn, "interrupted", f"Its Genie {why}.")


def _survive(step: Callable[..., None], subject: object) -> None:
    try:
        step(subject)
    except NotFoundError:
        pass  # it was purged or deleted meanwhile
    except DATABASE_AWAY:
        time.sleep(1)  # the schedule logs this
    except Exception:
        log.exception("The collector failed at something, and will try it again")
        time.sleep(5)
