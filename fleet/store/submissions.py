"""The forms that a session has sent, so that one that is sent again acts once."""

from datetime import timedelta
from uuid import UUID

from fleet.access import keys
from fleet.store.db import Db, column

KEPT = timedelta(days=1)


def claim(db: Db, digest: str, session_id: UUID) -> bool:
    """Record the submission, and return whether it is the first of its kind."""
    query = "INSERT INTO submissions (digest, session_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"
    return db.execute(query, [digest, session_id]).rowcount > 0


def location(db: Db, digest: str) -> str | None:
    found = column(db, "SELECT location FROM submissions WHERE digest = %s", [digest])
    return next(iter(found), None)


def finish(db: Db, digest: str, leads_to: str, secret: str) -> None:
    query = "UPDATE submissions SET location = %s, sealed_secret = %s WHERE digest = %s"
    db.execute(query, [leads_to, keys.encrypt(secret) if secret else None, digest])


def release(db: Db, digest: str) -> None:
    db.execute("DELETE FROM submissions WHERE digest = %s", [digest])


def take_secrets(db: Db, session_id: UUID, page: str) -> list[str]:
    """Return the secrets that wait to be shown to this session on this page, and forget them."""
    query = """UPDATE submissions SET sealed_secret = NULL FROM (
                   SELECT digest, sealed_secret FROM submissions
                   WHERE session_id = %s AND location = %s AND sealed_secret IS NOT NULL
                   FOR UPDATE) AS waiting
               WHERE submissions.digest = waiting.digest RETURNING waiting.sealed_secret"""
    return [keys.decrypt(sealed) for sealed in column(db, query, [session_id, page])]


def prune(db: Db) -> None:
    db.execute("DELETE FROM submissions WHERE at < now() - %s", [KEPT])
