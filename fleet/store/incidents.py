"""Troubles from when they begin until they clear, and the notifications that are owed for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.healing.conditions import TITLES, Condition
from fleet.store.db import Db, column, many

GIVE_UP_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Incident:
    id: int
    kind: str
    subject_id: UUID
    subject_kind: str
    subject: str
    detail: str
    opened_at: datetime
    cleared_at: datetime | None

    @property
    def title(self) -> str:
        return TITLES[self.kind]


@dataclass(frozen=True)
class Delivery:
    id: int
    incident_id: int | None
    cleared: bool
    channel: str
    created_at: datetime
    attempts: int
    next_try_at: datetime
    message: dict[str, str] | None  # in place of an incident


def get(db: Db, incident_id: int) -> Incident:
    return many(db, Incident, "SELECT * FROM incidents WHERE id = %s", [incident_id])[0]


def open_ones(db: Db, count: int | None = None) -> list[Incident]:
    query = "SELECT * FROM incidents WHERE cleared_at IS NULL ORDER BY id DESC LIMIT %s"
    return many(db, Incident, query, [count])


def open_counts(db: Db) -> dict[str, int]:
    query = "SELECT kind, count(*) FROM incidents WHERE cleared_at IS NULL GROUP BY kind"
    return dict(db.execute(query).fetchall())


def reconcile(db: Db, troubles: Sequence[Condition], channels: Sequence[str]) -> None:
    """Writes nothing while nothing changes."""
    known = {(each.kind, each.subject_id): each for each in open_ones(db)}
    for trouble in troubles:
        incident = known.pop((trouble.kind, trouble.subject_id), None)
        if trouble.detail and not incident:
            query = """INSERT INTO incidents (kind, detail, subject_id, subject_kind, subject)
                       SELECT %s, %s, * FROM subjects WHERE id = %s
                       ON CONFLICT DO NOTHING RETURNING id"""
            opened = column(db, query, [trouble.kind, trouble.detail, trouble.subject_id])
            _owe(db, opened, False, channels)
        elif incident and trouble.detail not in ("", incident.detail):
            db.execute(
                "UPDATE incidents SET detail = %s WHERE id = %s", [trouble.detail, incident.id]
            )
    for incident in known.values():
        query = """UPDATE incidents SET cleared_at = now()
                   WHERE id = %s AND cleared_at IS NULL RETURNING id"""
        _owe(db, column(db, query, [incident.id]), True, channels)


def prune(db: Db, kept: timedelta) -> None:
    query = """DELETE FROM incidents WHERE cleared_at < now() - %s
               AND id NOT IN (SELECT incident_id FROM deliveries WHERE incident_id IS NOT NULL)"""
    db.execute(query, [kept])


def _owe(db: Db, incident_ids: list[int], cleared: bool, channels: Sequence[str]) -> None:
    rows = [[each, cleared, channel] for each in incident_ids for channel in channels]
    query = "INSERT INTO deliveries (incident_id, cleared, channel) VALUES (%s, %s, %s)"
    db.cursor().executemany(query, rows)


def owe_message(db: Db, message: dict[str, str], channels: Sequence[str]) -> None:
    query = "INSERT INTO deliveries (cleared, channel, message) VALUES (false, %s, %s)"
    db.cursor().executemany(query, [[channel, Jsonb(message)] for channel in channels])


def due_deliveries(db: Db) -> list[Delivery]:
    """List each channel's oldest notification, so that "cleared" never overtakes "opened"."""
    query = """SELECT * FROM (SELECT DISTINCT ON (channel) * FROM deliveries ORDER BY channel, id)
               AS oldest WHERE next_try_at <= now()"""
    return many(db, Delivery, query)


def stuck_deliveries(db: Db) -> int:
    return int(column(db, "SELECT count(*) FROM deliveries WHERE attempts > 0")[0])


def settle(db: Db, delivery: Delivery, retry_in: float | None = None) -> None:
    query = "DELETE FROM deliveries WHERE id = %s AND (%s OR created_at < now() - %s)"
    db.execute(query, [delivery.id, retry_in is None, GIVE_UP_AFTER])
    query = "UPDATE deliveries SET attempts = attempts + 1, next_try_at = now() + %s WHERE id = %s"
    db.execute(query, [timedelta(seconds=retry_in or 0), delivery.id])
