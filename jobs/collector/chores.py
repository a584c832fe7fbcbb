"""Have a Genie publish or discard a task. It is asked again until it answers."""

import contextlib
import time
from typing import Any
from uuid import UUID

from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.store import overview, tasks, transcripts
from fleet.store.db import Db, transaction
from fleet.store.overview import Genie
from fleet.store.tasks import Task
from fleet.tasks.client import Link
from fleet.tasks.reports import Chore

RETRY_SECONDS = 5


def carry_out(task_id: UUID) -> None:
    with transaction() as db:
        task = tasks.get(db, task_id)
        if not (task.chore and task.chat_id):
            return
        link = link_to(db, overview.get(db, task.chat_id))
        description = transcripts.result(db, task_id).reply
    try:
        with contextlib.closing(link):
            done = link.chore(task_id, task.chore, description)
    except FleetError as error:
        done = Chore.model_construct(problem=str(error))
    except OSError:
        time.sleep(RETRY_SECONDS)
        return
    with transaction() as db:
        now = tasks.get(db, task_id, lock=True)
        if task.chore == "discard":
            tasks.change(db, now, chore="", problem=done.problem, is_discarded=not done.problem)
        elif now.turn == task.turn:
            tasks.change(db, now, **after_publishing(now, done))


def link_to(db: Db, genie: Genie) -> Link:
    return Link(genie.endpoint, genie.chat.password, Redactor(*genie.secrets(db)))


def after_publishing(task: Task, done: Chore) -> dict[str, Any]:
    return {
        "chore": "" if task.chore == "publish" else task.chore,
        "problem": done.problem,
        "pull_request": done.url or task.pull_request,
        "is_pushed": done.is_pushed,
    }
