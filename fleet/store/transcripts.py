"""What was said and done in a task, and what its last turn came to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.store.db import Db, column, many, one
from fleet.tasks.reports import End

FIELDS = ("kind", "key", "title", "status", "text", "output")
MOST_ROWS = 3000


@dataclass(frozen=True)
class Entry:
    """One event. docs/tasks.md says what each kind has in its fields."""

    id: int
    turn: int
    at: datetime
    kind: str
    key: str
    title: str
    status: str
    text: str
    output: str


@dataclass(frozen=True)
class Result:
    reply: str = ""
    files: list[dict[str, Any]] = field(default_factory=list)
    is_cut: bool = False
    check_status: int | None = None
    check_output: str = ""


def append(db: Db, task_id: UUID, turn: int, *events: Mapping[str, str]) -> None:
    query = f"""INSERT INTO task_events (task_id, turn, {", ".join(FIELDS)})
                VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"""
    rows = [[task_id, turn, *(event.get(name, "") for name in FIELDS)] for event in events]
    db.cursor().executemany(query, rows)


def after(db: Db, task_id: UUID, entry_id: int, most_bytes: int) -> list[Entry]:
    return _some(db, task_id, ">", "ASC", entry_id, most_bytes)


def before(db: Db, task_id: UUID, entry_id: int, most_bytes: int) -> list[Entry]:
    return _some(db, task_id, "<", "DESC", entry_id, most_bytes)


def first_id(db: Db, task_id: UUID) -> int:
    return int(column(db, "SELECT min(id) FROM task_events WHERE task_id = %s", [task_id])[0] or 0)


def _some(db: Db, task_id: UUID, side: str, order: str, entry_id: int, most: int) -> list[Entry]:
    query = f"""SELECT id, turn, at, {", ".join(FIELDS)} FROM (
                    SELECT *, sum(size) OVER (ORDER BY id {order}) - size AS taken FROM (
                        SELECT *, octet_length(text) + octet_length(output) AS size
                        FROM task_events WHERE task_id = %s AND id {side} %s
                        ORDER BY id {order} LIMIT {MOST_ROWS}) AS nearest
                ) AS counted WHERE taken < %s ORDER BY id"""
    return many(db, Entry, query, [task_id, entry_id, most])


def save_result(db: Db, task_id: UUID, end: End) -> None:
    """Store a turn's end. One that did not get to compare its files leaves the last diff."""
    db.execute("INSERT INTO task_results VALUES (%s) ON CONFLICT DO NOTHING", [task_id])
    check = (end.check.status, end.check.output) if end.check else (None, "")
    query = """UPDATE task_results SET reply = %s, check_status = %s, check_output = %s
               WHERE task_id = %s"""
    db.execute(query, [end.reply, *check, task_id])
    if changes := end.changes:
        files = Jsonb([each.model_dump() for each in changes.files])
        query = "UPDATE task_results SET patch = %s, files = %s, is_cut = %s WHERE task_id = %s"
        db.execute(query, [changes.patch, files, changes.is_cut, task_id])


def forget_reply(db: Db, task_id: UUID) -> None:
    """Clear what the next turn outdates as soon as it is asked for."""
    query = """UPDATE task_results SET reply = '', check_status = NULL, check_output = ''
               WHERE task_id = %s"""
    db.execute(query, [task_id])


def result(db: Db, task_id: UUID) -> Result:
    query = """SELECT reply, files, is_cut, check_status, check_output FROM task_results
               WHERE task_id = %s"""
    return one(db, Result, query, [task_id]) or Result()


def starts_of_replies(db: Db, task_ids: Sequence[UUID], characters: int) -> dict[UUID, str]:
    query = "SELECT task_id, left(reply, %s) FROM task_results WHERE task_id = ANY(%s::uuid[])"
    return dict(db.execute(query, [characters, list(task_ids)]).fetchall())


def patch(db: Db, task_id: UUID) -> str:
    return "".join(column(db, "SELECT patch FROM task_results WHERE task_id = %s", [task_id]))
