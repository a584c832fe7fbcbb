"""What happened to each chat, Agent and Marquee, and who did it."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.store.db import Db, many


@dataclass(frozen=True)
class Actor:
    name: str
    user_id: UUID | None = None


JOB = Actor("job")
PLAYGUARD = Actor("playguard")


@dataclass(frozen=True)
class Event:
    id: int
    at: datetime
    actor: str
    kind: str
    subject_id: UUID
    detail: str


def record(db: Db, actor: Actor, kind: str, subject_id: UUID, detail: str = "") -> None:
    query = "INSERT INTO events (actor, kind, subject_id, detail) VALUES (%s, %s, %s, %s)"
    db.execute(query, [actor.name, kind, subject_id, detail])


def latest(db: Db, subject_id: UUID, count: int = 20) -> list[Event]:
    query = "SELECT * FROM events WHERE subject_id = %s ORDER BY id DESC LIMIT %s"
    return many(db, Event, query, [subject_id, count])
