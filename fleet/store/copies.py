"""Backups, restores and moves: what is owed, and how far it has got."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg import sql

from fleet.errors import FleetError, NotFoundError
from fleet.store.db import Db, column, database_identity, insert, many, one, unique

STAGES = {
    "backup": ("save",),
    "restore": ("check", "fill", "seal"),
    "move": ("check", "stop", "save", "fill", "seal"),
    "forget": ("forget",),
    "control-plane": ("dump",),
}
KEPT_PER_SUBJECT = 50


@dataclass(frozen=True)
class Copy:
    id: UUID
    kind: str
    subject_id: UUID
    source_id: UUID | None
    target_id: UUID | None
    repository_id: UUID
    snapshots: list[str]
    stage: str
    state: str
    source_was_running: bool
    start_target: bool
    attempts: int
    next_try_at: datetime
    detail: str
    requested_in: str
    created_at: datetime
    finished_at: datetime | None
    by_teammate: bool

    @property
    def verified(self) -> bool:
        """Whether the target's data is verified. After that, a move cannot go back."""
        return self.stage == "seal"

    @property
    def title(self) -> str:
        names = {"forget": "removal of backups", "control-plane": "backup"}
        return names.get(self.kind, self.kind)


def get(db: Db, copy_id: UUID) -> Copy:
    if found := one(db, Copy, "SELECT * FROM copies WHERE id = %s", [copy_id]):
        return found
    raise NotFoundError("That backup, restore or move is no longer on record.")


def create(db: Db, kind: str, subject_id: UUID, **values: Any) -> Copy:
    db.execute(
        """DELETE FROM copies WHERE state <> 'owed' AND id IN (SELECT id FROM copies
           WHERE subject_id = %s ORDER BY created_at DESC OFFSET %s)""",
        [subject_id, KEPT_PER_SUBJECT],
    )
    values = {"kind": kind, "subject_id": subject_id, "repository_id": subject_id} | values
    values |= {"stage": STAGES[kind][0], "requested_in": database_identity(db)}
    busy = FleetError("A backup, restore or move of it is under way. Wait for that.")
    with unique(copies_owed=busy):
        return insert(db, Copy, "copies", values)


def owed(db: Db, subject_id: UUID) -> Copy | None:
    query = """SELECT * FROM copies WHERE subject_id = %s AND state = 'owed' AND kind <> 'forget'
               FOR UPDATE"""
    return one(db, Copy, query, [subject_id])


def latest(db: Db, subject_id: UUID, count: int = 5) -> list[Copy]:
    query = "SELECT * FROM copies WHERE subject_id = %s ORDER BY created_at DESC LIMIT %s"
    return many(db, Copy, query, [subject_id, count])


def progress(db: Db, copy: Copy) -> str:
    query = """SELECT progress FROM runs WHERE subject_id IN (%s, %s) AND result = 'running'
               AND started_at >= %s"""
    return "".join(column(db, query, [copy.source_id, copy.target_id, copy.created_at])[:1])


def due(db: Db) -> list[Copy]:
    query = "SELECT * FROM copies WHERE state = 'owed' AND next_try_at <= now() ORDER BY created_at"
    return many(db, Copy, query)


def owed_on(db: Db, marquee_id: UUID) -> list[Copy]:
    query = """SELECT copies.* FROM copies JOIN chats ON chats.id IN (source_id, target_id)
               WHERE state = 'owed' AND marquee_id = %s"""
    return many(db, Copy, query, [marquee_id])


def last_backups(db: Db) -> list[Copy]:
    """List the last backup that ended, for each chat and for the control plane."""
    query = """SELECT DISTINCT ON (coalesce(source_id, subject_id)) * FROM copies
               WHERE kind IN ('backup', 'control-plane') AND state IN ('done', 'failed')
                 AND NOT EXISTS (SELECT FROM chats WHERE id = source_id AND started_at IS NULL)
               ORDER BY coalesce(source_id, subject_id), created_at DESC"""
    return many(db, Copy, query)


def advance(db: Db, copy: Copy, **values: Any) -> Copy | None:
    """Update the copy, if it is still owed and at the stage that was read."""
    sets = [sql.Identifier(name) + sql.SQL(" = ") + sql.Placeholder(name) for name in values]
    if values.get("state", "owed") != "owed":
        sets.append(sql.Composed([sql.SQL("finished_at = now()")]))
    query = sql.SQL(
        "UPDATE copies SET {} WHERE id = %(id)s AND state = 'owed' AND stage = %(was)s RETURNING *"
    ).format(sql.SQL(", ").join(sets))
    return one(db, Copy, query, values | {"id": copy.id, "was": copy.stage})


def next_backup(db: Db, chat_id: UUID, retry: timedelta) -> datetime | None:
    """Work out when the chat's next backup is due. None means not before it has run again."""
    found = column(
        db,
        """SELECT greatest(coalesce(good + backup_hours * interval '1 hour', started_at),
                           bad + least(%(retry)s, backup_hours * interval '1 hour'))
           FROM chats JOIN agents ON agents.id = agent_id,
           LATERAL (SELECT max(created_at) FILTER (WHERE state = 'done') AS good,
                           max(created_at) FILTER (WHERE state = 'done'
                               AND (kind = 'move' OR NOT source_was_running)) AS at_rest,
                           max(finished_at) FILTER (WHERE state <> 'done') AS bad
                    FROM copies WHERE subject_id = agents.id AND source_id = chats.id) AS last
           WHERE chats.id = %(chat)s AND backup_hours > 0
             AND started_at IS NOT NULL AND coalesce(at_rest < started_at, true)""",
        {"retry": retry, "chat": chat_id},
    )
    return next(iter(found), None)


def last(db: Db, subject_id: UUID, state: str) -> datetime | None:
    """Return when the last copy that ended in this state was asked for."""
    query = "SELECT max(created_at) FROM copies WHERE subject_id = %s AND state = %s"
    found: datetime | None = column(db, query, [subject_id, state])[0]
    return found
