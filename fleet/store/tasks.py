"""Tasks. Whoever changes one, or one of its turns, holds its row's lock."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from fleet.errors import FleetError, NotFoundError
from fleet.store.db import Db, column, insert, many, one, update
from fleet.tasks.states import OPEN, State

SHORT_ID = 8


@dataclass(frozen=True)
class Task:
    id: UUID
    agent_id: UUID
    chat_id: UUID | None
    kind: str
    title: str
    author: str
    author_id: UUID | None
    created_at: datetime
    changed_at: datetime
    version: int
    turn: int
    state: State
    detail: str
    approval: str
    base: str
    branch: str
    changed_files: int
    is_pushed: bool
    wants_pull_request: bool
    pull_request: str
    chore: str
    problem: str
    is_discarded: bool
    is_expired: bool
    budget_usd: float  # 0 means its Agent's

    @property
    def short_id(self) -> str:
        return self.id.hex[:SHORT_ID]

    @property
    def is_open(self) -> bool:
        return self.state in OPEN


def create(db: Db, **values: Any) -> Task:
    return insert(db, Task, "tasks", values)


def change(db: Db, task: Task, **values: Any) -> Task:
    return update(db, Task, "tasks", task.id, values | {"version": task.version + 1})


def get(db: Db, task_id: UUID, lock: bool = False) -> Task:
    query = f"SELECT * FROM tasks WHERE id = %s {'FOR NO KEY UPDATE' if lock else ''}"
    if task := one(db, Task, query, [task_id]):
        return task
    raise NotFoundError("That task does not exist.")


def id_from(db: Db, start: str) -> UUID:
    """Find the task whose id starts like this."""
    digits = start.strip().lower().replace("-", "")
    if not re.fullmatch(f"[0-9a-f]{{{SHORT_ID},32}}", digits):
        raise NotFoundError(f"Give a task's id, or its first {SHORT_ID} characters.")
    ends = [UUID(digits.ljust(32, filler)) for filler in "0f"]
    found: list[UUID] = column(db, "SELECT id FROM tasks WHERE id BETWEEN %s AND %s LIMIT 2", ends)
    if not found:
        raise NotFoundError("That task does not exist.")
    if found[1:]:
        raise FleetError("Several tasks' ids start like that. Give more of it.")
    return found[0]


def search(
    db: Db,
    states: Sequence[State],
    agent_ids: Collection[UUID] | None,
    marquee_id: UUID | None,
    skip: int,
    count: int,
) -> list[Task]:
    """List the tasks in these states, the one that changed last first."""
    query = """SELECT listed.* FROM unnest(%(states)s::text[]) AS wanted, LATERAL (
                   SELECT * FROM tasks WHERE state = wanted
                     AND (%(agents)s::uuid[] IS NULL OR agent_id = ANY(%(agents)s))
                     AND (%(marquee)s::uuid IS NULL
                          OR chat_id IN (SELECT id FROM chats WHERE marquee_id = %(marquee)s))
                   ORDER BY changed_at DESC LIMIT %(skip)s + %(count)s::bigint) AS listed
               ORDER BY changed_at DESC OFFSET %(skip)s LIMIT %(count)s"""
    agents = None if agent_ids is None else list(agent_ids)
    params = {"states": list(states), "agents": agents, "skip": skip, "count": count}
    return many(db, Task, query, params | {"marquee": marquee_id})


def counts(db: Db, states: Sequence[State], agent_id: UUID | None = None) -> dict[State, int]:
    query = """SELECT state, count(*) FROM tasks
               WHERE state = ANY(%s) AND coalesce(agent_id = %s, true) GROUP BY state"""
    return dict.fromkeys(states, 0) | dict(db.execute(query, [list(states), agent_id]).fetchall())


def longest_wait(db: Db, state: State) -> float:
    query = "SELECT extract(epoch FROM now() - min(changed_at))::float FROM tasks WHERE state = %s"
    return max(column(db, query, [state])[0] or 0.0, 0.0)


def versions(db: Db, task_ids: Collection[UUID]) -> dict[UUID, tuple[int, State]]:
    rows = db.execute("SELECT id, version, state FROM tasks WHERE id = ANY(%s)", [list(task_ids)])
    return {task_id: (version, state) for task_id, version, state in rows}


def on_chats(db: Db, chat_ids: Sequence[UUID], states: Sequence[State]) -> list[Task]:
    query = "SELECT * FROM tasks WHERE chat_id = ANY(%s::uuid[]) AND state = ANY(%s) ORDER BY id"
    return many(db, Task, query, [list(chat_ids), list(states)])


def with_pull_request(db: Db, agent_id: UUID, repository: str, number: int) -> Task | None:
    """Find the Agent's task that opened this pull request. `repository` is OWNER/NAME."""
    ends = [f"/{repository}/{word}/{number}".lower() for word in ("pull", "pulls")]
    query = """SELECT tasks.* FROM tasks, unnest(%s::text[]) AS ending WHERE agent_id = %s
               AND right(lower(pull_request), length(ending)) = ending
               ORDER BY created_at LIMIT 1"""
    return one(db, Task, query, [ends, agent_id])


def with_due_chores(db: Db) -> list[UUID]:
    query = """SELECT tasks.id FROM tasks JOIN chats ON chats.id = chat_id
               WHERE chore <> '' AND condition = 'running' AND NOT EXISTS
                   (SELECT FROM turns WHERE task_id = tasks.id AND stage <> 'collected')"""
    return column(db, query)


def follow_data(db: Db, source_id: UUID, target_id: UUID) -> None:
    """Give the tasks of a Genie that has moved to the one that has their files now."""
    query = "UPDATE tasks SET chat_id = %s, version = version + 1 WHERE chat_id = %s"
    db.execute(query, [target_id, source_id])


def let_go_of(db: Db, chat_ids: list[UUID]) -> None:
    """Stop expecting anything from these Genies. A reply can go on in another."""
    ids = column(
        db,
        """UPDATE tasks SET chat_id = NULL, chore = '', version = version + 1
           WHERE chat_id = ANY(%s::uuid[]) RETURNING id""",
        [chat_ids],
    )
    db.execute("UPDATE turns SET stage = 'collected' WHERE task_id = ANY(%s::uuid[])", [ids])


def remove_of_chat(db: Db, chat_id: UUID) -> None:
    db.execute("DELETE FROM tasks WHERE chat_id = %s", [chat_id])


def prune(db: Db, kept: timedelta) -> None:
    """Remove old tasks. Of one whose work was never pushed, only what was said goes."""
    old = "changed_at < now() - %(kept)s AND state <> ALL(%(open)s) AND chore = ''"
    params = {"kept": kept, "open": list(OPEN)}
    holds_work = "changed_files > 0 AND NOT is_pushed AND NOT is_discarded AND chat_id IS NOT NULL"
    db.execute(f"DELETE FROM tasks WHERE {old} AND NOT ({holds_work})", params)
    expired = column(
        db,
        f"""UPDATE tasks SET is_expired = true, title = '', detail = '', version = version + 1
            WHERE {old} AND NOT is_expired RETURNING id""",
        params,
    )
    for table in ("task_events", "task_results"):
        db.execute(f"DELETE FROM {table} WHERE task_id = ANY(%s::uuid[])", [expired])
    db.execute("UPDATE turns SET sealed_prompt = NULL WHERE task_id = ANY(%s::uuid[])", [expired])
