"""What happened to each chat, Agent and Marquee, and who did it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from fleet.access.policy import Actor
from fleet.store.db import Db, column, many

JOB = Actor("job", "admin")
PLAYGUARD = Actor("playguard", "admin")


@dataclass(frozen=True)
class Event:
    id: int
    at: datetime
    actor: str
    kind: str
    subject_id: UUID
    detail: str
    subject: str


def record(db: Db, actor: Actor, kind: str, subject_id: UUID, detail: str = "") -> None:
    query = """INSERT INTO events (actor, kind, subject_id, detail, subject)
               VALUES (%s, %s, %s, %s, coalesce((SELECT name FROM subjects WHERE id = %s), ''))"""
    db.execute(query, [actor.name, kind, subject_id, detail, subject_id])


def latest(db: Db, subject_id: UUID, count: int = 20) -> list[Event]:
    query = "SELECT * FROM events WHERE subject_id = %s ORDER BY id DESC LIMIT %s"
    return many(db, Event, query, [subject_id, count])


def page(db: Db, search: str, before: int | None, count: int) -> list[Event]:
    query = """SELECT * FROM events WHERE coalesce(id < %s, true)
               AND strpos(lower(concat_ws(' ', actor, kind, subject, detail)), lower(%s)) > 0
               ORDER BY id DESC LIMIT %s"""
    return many(db, Event, query, [before, search.strip(), count])


def any_since(db: Db, subject_id: UUID, kinds: Sequence[str], moment: datetime) -> bool:
    query = "SELECT true FROM events WHERE subject_id = %s AND kind = ANY(%s) AND at > %s LIMIT 1"
    return any(column(db, query, [subject_id, list(kinds), moment]))


def prune(db: Db, kept: timedelta) -> None:
    db.execute("DELETE FROM events WHERE at < now() - %s", [kept])
