"""The Secret Vault: named secrets that Agents link to."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.errors import ForbiddenError, NotFoundError
from fleet.store.db import Db, many, one


@dataclass(frozen=True)
class Entry:
    id: UUID
    name: str
    sealed_value: str
    changed_at: datetime
    owner_id: UUID | None
    shared: bool

    def is_open_to(self, actor: Actor) -> bool:
        return actor.may_link_secret(self, self.shared)

    @property
    def value(self) -> str:
        return keys.decrypt(self.sealed_value)


@dataclass(frozen=True)
class Link:
    agent_id: UUID
    agent: str
    field: str
    entry_id: UUID
    entry: str
    by_owner: bool  # the entry's own owner made it


def every(db: Db) -> list[Entry]:
    return many(db, Entry, "SELECT * FROM vault ORDER BY lower(name)")


def named(db: Db, name: str) -> Entry:
    """Find an entry and lock it, so that a rotation cannot miss a link that is being made."""
    query = "SELECT * FROM vault WHERE lower(name) = lower(%s) FOR UPDATE"
    if entry := one(db, Entry, query, [name.strip()]):
        return entry
    raise NotFoundError(f"The vault has no entry named {name!r}.")


def take(db: Db, actor: Actor, name: str) -> Entry:
    actor.require(Right.VAULT)
    if not (entry := named(db, name)).is_open_to(actor):
        raise ForbiddenError(f"The vault entry {entry.name} is someone else's, and is not shared.")
    return entry


def put(db: Db, name: str, value: str, owner_id: UUID | None, shared: bool | None) -> Entry:
    """Store a secret. An entry that exists keeps its owner."""
    query = """INSERT INTO vault (name, sealed_value, owner_id, shared)
               VALUES (%s, %s, %s, coalesce(%s, false)) ON CONFLICT (lower(name))
               DO UPDATE SET sealed_value = excluded.sealed_value, changed_at = now(),
                             shared = coalesce(%s, vault.shared) RETURNING *"""
    return many(db, Entry, query, [name, keys.encrypt(value), owner_id, shared, shared])[0]


def remove(db: Db, entry: Entry) -> None:
    db.execute("DELETE FROM vault WHERE id = %s", [entry.id])


def links(db: Db) -> list[Link]:
    query = """SELECT agent_id, agents.name AS agent, field, entry_id, vault.name AS entry, by_owner
               FROM vault_links JOIN agents ON agents.id = agent_id
               JOIN vault ON vault.id = entry_id ORDER BY agent_id"""
    return many(db, Link, query)


def link(db: Db, actor: Actor, agent_id: UUID, field: str, entry: Entry | None) -> None:
    """Link the field to the entry, or with None to nothing. A link that exists stays as it is."""
    query = """DELETE FROM vault_links
               WHERE agent_id = %s AND field = %s AND entry_id IS DISTINCT FROM %s"""
    db.execute(query, [agent_id, field, entry and entry.id])
    if entry:
        query = "INSERT INTO vault_links VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
        db.execute(query, [agent_id, field, entry.id, entry.owner_id == actor.user_id])


def linked_fields(db: Db, agent_id: UUID) -> dict[str, UUID]:
    query = "SELECT field, entry_id FROM vault_links WHERE agent_id = %s"
    return dict(db.execute(query, [agent_id]).fetchall())


def leave_shared_links(db: Db, owner_id: UUID) -> None:
    """Keep the links of a departing user's shared entries, which they can no longer rotate."""
    query = """UPDATE vault_links SET by_owner = false FROM vault
               WHERE id = entry_id AND shared AND owner_id = %s"""
    db.execute(query, [owner_id])
