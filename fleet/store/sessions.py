"""Panel sessions, and the Genies that must learn when one ends."""

from datetime import timedelta
from uuid import UUID

from fleet.store.chats import Chat
from fleet.store.db import Db, column, one
from fleet.store.users import User

IDLE_LIMIT = timedelta(hours=12)
# A Genie's own session lasts 12 hours from its sign-in, and clocks differ.
GENIE_SESSION_LIFE = timedelta(hours=13)
RETRY_AFTER = timedelta(seconds=10)
_ENDED = "session_id NOT IN (SELECT id FROM sessions)"


def begin(db: Db, user_id: UUID, life: timedelta | None = None) -> UUID:
    db.execute("DELETE FROM sessions WHERE used_at < now() - %s", [IDLE_LIMIT])
    db.execute("DELETE FROM genie_sessions WHERE opened_at < now() - %s", [GENIE_SESSION_LIFE])
    query = "INSERT INTO sessions (user_id, ends_at) VALUES (%s, now() + %s::interval) RETURNING id"
    made: UUID = column(db, query, [user_id, life])[0]
    return made


def use(db: Db, session_id: UUID) -> User | None:
    """Return the session's user and keep it alive, or None if it has ended."""
    query = """SELECT users.* FROM sessions JOIN users ON users.id = user_id
               WHERE sessions.id = %s AND used_at > now() - %s
                 AND coalesce(ends_at > now(), true)"""
    if user := one(db, User, query, [session_id, IDLE_LIMIT]):
        db.execute(
            "UPDATE sessions SET used_at = now() WHERE id = %s AND used_at < now() - %s",
            [session_id, timedelta(minutes=1)],
        )
    return user


def end(db: Db, session_id: UUID) -> None:
    db.execute("DELETE FROM sessions WHERE id = %s", [session_id])


def end_all(db: Db, user_id: UUID | None = None) -> None:
    """End one user's sessions, or everyone's."""
    db.execute("DELETE FROM sessions WHERE coalesce(user_id = %s, true)", [user_id])


def note_opened(db: Db, chat_id: UUID, session_id: UUID) -> bool:
    """Record that the session has opened the Genie, and return whether it had before."""
    query = """INSERT INTO genie_sessions (chat_id, session_id) VALUES (%s, %s)
               ON CONFLICT (chat_id, session_id) DO UPDATE SET opened_at = now()
               RETURNING xmax <> 0"""  # true for a row that was updated
    return any(column(db, query, [chat_id, session_id]))


def ended_in(db: Db, chat_id: UUID) -> list[UUID]:
    """List the sessions that opened this Genie and have ended since."""
    query = f"SELECT session_id FROM genie_sessions WHERE chat_id = %s AND {_ENDED} ORDER BY 1"
    return column(db, query, [chat_id])


def untold_chats(db: Db) -> list[UUID]:
    """List the chats whose current container has not heard of an ended session yet."""
    query = f"""SELECT DISTINCT chat_id FROM genie_sessions JOIN chats ON id = chat_id
                WHERE {_ENDED} AND status <> 'stopped' AND genie_sessions.next_try_at <= now()
                  AND told_generation IS DISTINCT FROM applied_generation
                  AND genie_sessions.opened_at > now() - %s"""
    return column(db, query, [GENIE_SESSION_LIFE])


def mark_told(db: Db, chat: Chat, session_ids: list[UUID]) -> None:
    query = """UPDATE genie_sessions SET told_generation = %s
               WHERE chat_id = %s AND session_id = ANY(%s::uuid[])"""
    db.execute(query, [chat.applied_generation, chat.id, session_ids])


def try_later(db: Db, chat: Chat) -> None:
    query = f"UPDATE genie_sessions SET next_try_at = now() + %s WHERE chat_id = %s AND {_ENDED}"
    db.execute(query, [RETRY_AFTER, chat.id])
