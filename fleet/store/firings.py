"""Firings: each time that a routine was due or was called on, and what came of that.

One goes from `checking` (only a forge's) over `waiting` and `started` to `ended`. Or it makes no
task, and is `skipped` or `refused`.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.access import keys
from fleet.routines.forge_events import Event
from fleet.store.db import Db, column, database_identity, insert, many, one, update
from fleet.store.tasks import Task
from fleet.tasks.states import OPEN

WITHOUT_A_TASK = ("skipped", "refused")
KEPT_WITHOUT_A_TASK = 100
# Its turn has ended, and so has the push that followed it. Or its task is gone.
_IS_OVER = """state = 'started' AND NOT EXISTS (
                  SELECT FROM tasks WHERE id = task_id AND tasks.turn = firings.turn
                      AND (tasks.state = ANY(%(open)s) OR chore = 'publish'))"""


@dataclass(frozen=True)
class Firing:
    id: UUID
    routine_id: UUID
    key: str
    created_at: datetime
    requested_in: str
    cause: str
    state: str
    detail: str
    sealed_payload: str | None
    event: dict[str, Any] | None
    issue: int | None
    base: str
    task_id: UUID | None
    turn: int
    comment: str
    attempts: int
    next_try_at: datetime

    @property
    def payload(self) -> str:
        return keys.decrypt(self.sealed_payload) if self.sealed_payload else ""

    @property
    def on_the_forge(self) -> Event | None:
        return Event.model_validate(self.event) if self.event else None


def create(
    db: Db, routine_id: UUID, key: str, cause: str, payload: str = "", event: Event | None = None
) -> Firing:
    """Store a firing. It takes the place of one with its key that made no task."""
    db.execute(
        """DELETE FROM firings WHERE routine_id = %(routine)s AND state = ANY(%(states)s)
           AND comment = '' AND (key = %(key)s OR id IN (
               SELECT id FROM firings WHERE routine_id = %(routine)s AND state = ANY(%(states)s)
               ORDER BY created_at DESC OFFSET %(kept)s))""",
        {
            "routine": routine_id,
            "key": key,
            "states": list(WITHOUT_A_TASK),
            "kept": KEPT_WITHOUT_A_TASK,
        },
    )
    values = {
        **{"routine_id": routine_id, "key": key, "cause": cause},
        "requested_in": database_identity(db),
        "state": "checking" if event else "waiting",
        "sealed_payload": keys.encrypt(payload) if payload else None,
        "event": event and Jsonb(event.model_dump(mode="json")),
        "issue": event and event.issue,
    }
    return insert(db, Firing, "firings", values)


def change(db: Db, firing: Firing, **values: Any) -> Firing:
    return update(db, Firing, "firings", firing.id, values)


def identify(db: Db, firing: Firing, key: str, event: Event) -> Firing | None:
    """Say which event a firing is of. If that has a firing already, this one is removed."""
    if (other := with_key(db, firing.routine_id, key)) and other.id != firing.id:
        is_done = other.state not in WITHOUT_A_TASK
        remove(db, firing if is_done else other)
        if is_done:
            return None
    return change(
        db, firing, key=key, cause=event.cause, event=Jsonb(event.model_dump(mode="json"))
    )


def drop(db: Db, firing: Firing, state: str, why: str) -> Firing:
    """End a firing that makes no task."""
    return change(db, firing, state=state, detail=why, sealed_payload=None)


def find(db: Db, firing_id: UUID) -> Firing | None:
    return one(db, Firing, "SELECT * FROM firings WHERE id = %s", [firing_id])


def with_key(db: Db, routine_id: UUID, key: str) -> Firing | None:
    return one(
        db, Firing, "SELECT * FROM firings WHERE (routine_id, key) = (%s, %s)", [routine_id, key]
    )


def latest(db: Db, routine_id: UUID, skip: int, count: int) -> list[Firing]:
    query = (
        "SELECT * FROM firings WHERE routine_id = %s ORDER BY created_at DESC OFFSET %s LIMIT %s"
    )
    return many(db, Firing, query, [routine_id, skip, count])


def in_state(db: Db, routine_id: UUID, *states: str) -> list[Firing]:
    query = "SELECT * FROM firings WHERE routine_id = %s AND state = ANY(%s) ORDER BY created_at"
    return many(db, Firing, query, [routine_id, list(states)])


def count_pending(db: Db, routine_id: UUID) -> int:
    query = (
        "SELECT count(*) FROM firings WHERE routine_id = %s AND state IN ('checking', 'waiting')"
    )
    return int(column(db, query, [routine_id])[0])


def count_turns_on(db: Db, routine_id: UUID, issue: int, within: timedelta) -> int:
    query = """SELECT count(*) FROM firings WHERE routine_id = %s AND issue = %s
               AND state IN ('waiting', 'started', 'ended') AND created_at > now() - %s"""
    return int(column(db, query, [routine_id, issue, within])[0])


def that_are_over(db: Db, routine_id: UUID) -> list[Firing]:
    query = f"SELECT * FROM firings WHERE routine_id = %(id)s AND {_IS_OVER} ORDER BY created_at"
    return many(db, Firing, query, {"id": routine_id, "open": list(OPEN)})


def routines_to_advance(db: Db) -> list[UUID]:
    """List the routines with a firing that is over, or that waits with none of its own ahead."""
    query = f"""SELECT DISTINCT routine_id FROM firings WHERE ({_IS_OVER}) OR (
                    state = 'waiting' AND routine_id IN (SELECT id FROM routines WHERE NOT paused)
                    AND NOT EXISTS (SELECT FROM firings AS ahead WHERE ahead.state = 'started'
                                    AND ahead.routine_id = firings.routine_id
                                    AND ahead.issue IS NOT DISTINCT FROM firings.issue))"""
    return column(db, query, {"open": list(OPEN)})


def due_at_the_forge(db: Db, routine_id: UUID | None = None) -> list[Firing]:
    query = """SELECT * FROM firings WHERE (state = 'checking' OR comment <> '')
               AND next_try_at <= now() AND coalesce(routine_id = %s, true) ORDER BY created_at"""
    return many(db, Firing, query, [routine_id])


def open_task(db: Db, routine_id: UUID, issue: int | None) -> Task | None:
    """Find a task of the routine's, for that issue or for none, that is not through yet."""
    query = """SELECT tasks.* FROM tasks JOIN firings ON task_id = tasks.id
               WHERE routine_id = %s AND issue IS NOT DISTINCT FROM %s
                 AND (tasks.state = ANY(%s) OR firings.state = 'started') LIMIT 1"""
    return one(db, Task, query, [routine_id, issue, list(OPEN)])


def last_task_on(db: Db, routine_id: UUID, event: Event) -> Task | None:
    query = """SELECT tasks.* FROM tasks JOIN firings ON task_id = tasks.id
               WHERE routine_id = %s AND issue = %s AND event ->> 'repository' = %s
               ORDER BY firings.created_at DESC LIMIT 1"""
    return one(db, Task, query, [routine_id, event.issue, event.repository])


def any_started(db: Db, task_id: UUID) -> bool:
    query = "SELECT true FROM firings WHERE task_id = %s AND state = 'started' LIMIT 1"
    return any(column(db, query, [task_id]))


def remove(db: Db, firing: Firing) -> None:
    db.execute("DELETE FROM firings WHERE id = %s", [firing.id])


def prune(db: Db, kept: timedelta) -> None:
    db.execute(
        """DELETE FROM firings WHERE created_at < now() - %s AND comment = ''
           AND state IN ('ended', 'skipped', 'refused')""",
        [kept],
    )
