"""Which grant each Genie's gateway should have, and which it has."""

from uuid import UUID

from fleet.store.chats import Chat
from fleet.store.db import Db, many


def raise_number(db: Db, agent_id: UUID) -> None:
    query = """UPDATE chats SET grant_number = grant_number + 1
               WHERE agent_id = %s AND at_gateway <> '{}'"""
    db.execute(query, [agent_id])


def raise_every_number(db: Db) -> None:
    """Those that are being deployed count too: they may have read what is being replaced."""
    db.execute(
        """UPDATE chats SET grant_number = grant_number + 1
           WHERE id IN (SELECT id FROM chats WHERE wanted = 'run' ORDER BY id FOR NO KEY UPDATE)"""
    )


def expected_on(db: Db, marquee_id: UUID) -> list[Chat]:
    query = "SELECT * FROM chats WHERE marquee_id = %s AND at_gateway <> '{}'"
    return many(db, Chat, query, [marquee_id])


def note_given(db: Db, chat: Chat, number: int | None) -> None:
    """Record what the gateway has, unless a deploy has ended since the chat was read."""
    query = """UPDATE chats SET grant_given = %s WHERE id = %s
               AND applied_generation = %s AND started_at IS NOT DISTINCT FROM %s"""
    db.execute(query, [number, chat.id, chat.applied_generation, chat.started_at])


def lost(db: Db) -> list[Chat]:
    query = "SELECT * FROM chats WHERE grant_given IS NULL AND at_gateway <> '{}' FOR NO KEY UPDATE"
    return many(db, Chat, query)
