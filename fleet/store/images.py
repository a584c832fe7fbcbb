"""Each provider's runtime image on each Marquee, and the roll-out of a new one."""

from dataclasses import dataclass
from uuid import UUID

from fleet.store.db import Db, many


@dataclass(frozen=True)
class Image:
    marquee_id: UUID
    provider: str
    image_id: str
    previous_id: str
    state: str
    trying_chat: UUID | None
    detail: str


def on_marquee(db: Db, marquee_id: UUID) -> list[Image]:
    query = "SELECT * FROM images WHERE marquee_id = %s ORDER BY provider"
    return many(db, Image, query, [marquee_id])


def in_state(db: Db, state: str) -> list[Image]:
    return many(db, Image, "SELECT * FROM images WHERE state = %s", [state])


def note(db: Db, marquee_id: UUID, provider: str, image_id: str, replaced: str) -> None:
    """Record the image that a Marquee has.

    A new id begins a roll-out, unless the last one failed and the image is pinned.
    """
    previous_id = "" if replaced == image_id else replaced
    db.execute(
        """INSERT INTO images (marquee_id, provider, image_id, previous_id, state)
           VALUES (%s, %s, %s, %s, %s) ON CONFLICT (marquee_id, provider) DO UPDATE
           SET image_id = excluded.image_id, state = 'rolling', trying_chat = NULL, detail = '',
               previous_id = images.image_id
           WHERE images.image_id <> excluded.image_id AND images.state <> 'failed'""",
        [marquee_id, provider, image_id, previous_id, "rolling" if previous_id else "current"],
    )


def advance(
    db: Db, image: Image, state: str, trying_chat: UUID | None = None, detail: str = ""
) -> bool:
    query = """UPDATE images SET state = %s, trying_chat = %s, detail = %s
               WHERE marquee_id = %s AND provider = %s AND image_id = %s AND state = 'rolling'"""
    key = [image.marquee_id, image.provider, image.image_id]
    return db.execute(query, [state, trying_chat, detail, *key]).rowcount > 0


def unpin(db: Db, marquee_id: UUID) -> None:
    db.execute(
        """UPDATE images SET state = 'current', image_id = previous_id, previous_id = '',
               detail = ''
           WHERE marquee_id = %s AND state = 'failed'""",
        [marquee_id],
    )
