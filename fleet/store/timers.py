"""When each routine and each scheduled backup is next due, by the database's clock."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from fleet.store.db import Db, column, many

Kind = Literal["routine", "backup", "control-plane"]


@dataclass(frozen=True)
class Timer:
    subject_id: UUID
    kind: Kind
    due_at: datetime


def now(db: Db) -> datetime:
    found: datetime = column(db, "SELECT clock_timestamp()")[0]
    return found


def due(db: Db, subject_id: UUID | None = None) -> list[Timer]:
    query = """SELECT * FROM timers WHERE due_at <= %s AND coalesce(subject_id = %s, true)
               ORDER BY due_at"""
    return many(db, Timer, query, [now(db), subject_id])


def due_at(db: Db, subject_id: UUID) -> datetime | None:
    return next(
        iter(column(db, "SELECT due_at FROM timers WHERE subject_id = %s", [subject_id])), None
    )


def put(db: Db, kind: Kind, subject_id: UUID, moment: datetime | None) -> None:
    """Set a timer, or with None remove it."""
    if moment is None:
        db.execute("DELETE FROM timers WHERE subject_id = %s", [subject_id])
        return
    query = """INSERT INTO timers VALUES (%s, %s, %s)
               ON CONFLICT (subject_id) DO UPDATE SET due_at = excluded.due_at"""
    db.execute(query, [subject_id, kind, moment])


def advance(db: Db, timer: Timer, moment: datetime | None) -> bool:
    """Move a timer on from the time that was read. Of all who try that, one succeeds."""
    where = "WHERE subject_id = %(id)s AND due_at = %(was)s"
    change = "UPDATE timers SET due_at = %(to)s" if moment else "DELETE FROM timers"
    params = {"id": timer.subject_id, "was": timer.due_at, "to": moment}
    return db.execute(f"{change} {where}", params).rowcount == 1


def review_backups(db: Db, agent_id: UUID, chat_id: UUID | None = None) -> None:
    """Have the next backup of an Agent's chats, or of one, worked out again."""
    db.execute(
        """INSERT INTO timers SELECT chats.id, 'backup', clock_timestamp()
           FROM chats JOIN agents ON agents.id = agent_id
           WHERE agent_id = %s AND coalesce(chats.id = %s, true) AND backup_hours > 0
           ON CONFLICT (subject_id) DO UPDATE SET due_at = excluded.due_at""",
        [agent_id, chat_id],
    )
