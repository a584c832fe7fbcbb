"""What the repositories hold, as last seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.backups.restic import Snapshot
from fleet.errors import NotFoundError
from fleet.store.chats import Chat
from fleet.store.db import Db, column, many


@dataclass(frozen=True)
class Backup:
    id: str
    agent_id: UUID
    agent: str
    marquee: str
    taken_at: datetime
    bytes: int
    marquee_id: UUID | None
    volume: str
    by_teammate: bool


def of_agent(db: Db, agent_id: UUID) -> list[Backup]:
    """List an Agent's backups, newest first."""
    query = "SELECT * FROM backups WHERE agent_id = %s ORDER BY taken_at DESC"
    return many(db, Backup, query, [agent_id])


def of_chat(db: Db, chat: Chat) -> list[Backup]:
    """List the backups of a chat's volume and of its earlier ones, newest first."""
    return [
        each
        for each in of_agent(db, chat.agent_id)
        if each.marquee_id == chat.marquee_id or each.volume == chat.volume
    ]


def volumes_of(db: Db, agent_id: UUID) -> dict[str, str]:
    return {each.id: each.volume for each in of_agent(db, agent_id)}


def every(db: Db) -> list[Backup]:
    return many(db, Backup, "SELECT * FROM backups ORDER BY taken_at DESC")


def of_deleted_agents(db: Db) -> list[Backup]:
    query = """SELECT * FROM backups WHERE agent_id NOT IN (SELECT id FROM subjects)
               ORDER BY agent, taken_at DESC"""
    return many(db, Backup, query)


def newest_of_each(db: Db) -> dict[UUID, Backup]:
    query = "SELECT DISTINCT ON (agent_id) * FROM backups ORDER BY agent_id, taken_at DESC"
    return {each.agent_id: each for each in many(db, Backup, query)}


def find(db: Db, prefix: str) -> Backup:
    query = "SELECT * FROM backups WHERE starts_with(id, lower(%s)) LIMIT 2"
    found = many(db, Backup, query, [prefix.strip()]) if prefix.strip() else []
    if len(found) != 1:
        raise NotFoundError(f"There is no single backup whose id begins with {prefix!r}.")
    return found[0]


def mirror(db: Db, agent_id: UUID, snapshots: Sequence[Snapshot]) -> list[str]:
    """Make the rows match the repository, and return the ids that are no longer in it."""
    db.cursor().executemany(
        """INSERT INTO backups
           SELECT %(id)s, subjects.id, subjects.name, coalesce(marquees.name, %(marquee)s),
                  %(taken_at)s, %(bytes)s, nullif(%(marquee_id)s, '')::uuid, %(volume)s,
                  %(by_teammate)s
           FROM subjects LEFT JOIN marquees ON marquees.id::text = %(marquee_id)s
           WHERE subjects.id = %(agent_id)s
           ON CONFLICT (id) DO UPDATE SET agent = excluded.agent""",
        [vars(each) | {"agent_id": agent_id} for each in snapshots],
    )
    query = "DELETE FROM backups WHERE agent_id = %s AND id <> ALL(%s::text[]) RETURNING id"
    return column(db, query, [agent_id, [each.id for each in snapshots]])
