"""The names that an allow-list has lately kept each Genie from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.gateway.client import Refusal
from fleet.store.db import Db, many

KEPT_PER_CHAT = 50


@dataclass(frozen=True)
class RefusedName:
    name: str
    at: datetime


def add(db: Db, refusals: Sequence[Refusal]) -> None:
    db.cursor().executemany(
        """INSERT INTO refused_names SELECT id, %(name)s, to_timestamp(%(at)s) FROM chats
           WHERE id = %(chat)s ON CONFLICT (chat_id, name) DO UPDATE SET at = excluded.at""",
        map(dict, refusals),
    )
    db.cursor().executemany(
        """DELETE FROM refused_names WHERE chat_id = %(chat)s AND name NOT IN (SELECT name
           FROM refused_names WHERE chat_id = %(chat)s ORDER BY at DESC LIMIT %(kept)s)""",
        [{"chat": chat, "kept": KEPT_PER_CHAT} for chat in {each.chat for each in refusals}],
    )


def of_chat(db: Db, chat_id: UUID) -> list[RefusedName]:
    query = "SELECT name, at FROM refused_names WHERE chat_id = %s ORDER BY name"
    return many(db, RefusedName, query, [chat_id])
