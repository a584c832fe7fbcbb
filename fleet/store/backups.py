"""What the repositories hold, as last seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.errors import NotFoundError
from fleet.restic import Snapshot
from fleet.store.db import Db, many


@dataclass(frozen=True)
class Backup:
    id: str
    agent_id: UUID
    agent: str
    marquee: str
    taken_at: datetime
    bytes: int


def of_agent(db: Db, agent_id: UUID, marquee: str = "") -> list[Backup]:
    """Newest first."""
    query = (
        "SELECT * FROM backups WHERE agent_id = %s AND %s IN ('', marquee) ORDER BY taken_at DESC"
    )
    return many(db, Backup, query, [agent_id, marquee])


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


def mirror(db: Db, agent_id: UUID, snapshots: Sequence[Snapshot]) -> None:
    ids = [each.id for each in snapshots]
    db.execute("DELETE FROM backups WHERE agent_id = %s AND id <> ALL(%s::text[])", [agent_id, ids])
    db.cursor().executemany(
        """INSERT INTO backups SELECT %(id)s, id, name, %(marquee)s, %(taken_at)s, %(bytes)s
           FROM subjects WHERE id = %(agent_id)s
           ON CONFLICT (id) DO UPDATE SET agent = excluded.agent""",
        [vars(each) | {"agent_id": agent_id} for each in snapshots],
    )
