"""OAuth logins: the CLI's credential file, for one Agent on one Marquee."""

from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from fleet.access import keys
from fleet.store.db import Db, insert, many, one


@dataclass(frozen=True)
class Login:
    id: UUID
    agent_id: UUID
    marquee_id: UUID
    sealed_file: str
    expires_at: datetime | None

    @property
    def file(self) -> str:
        return keys.decrypt(self.sealed_file)

    @property
    def usable(self) -> bool:
        return self.expires_at is None or self.expires_at > datetime.now(UTC)


def find(db: Db, agent_id: UUID, marquee_id: UUID) -> Login | None:
    query = "SELECT * FROM logins WHERE agent_id = %s AND marquee_id = %s"
    return one(db, Login, query, [agent_id, marquee_id])


def of_agent(db: Db, agent_id: UUID) -> list[Login]:
    return many(db, Login, "SELECT * FROM logins WHERE agent_id = %s", [agent_id])


def replace(
    db: Db, agent_id: UUID, marquee_id: UUID, file: str, expires_at: datetime | None
) -> Login:
    """Store a login under a new id, which tells the Genie to drop the one on its disk."""
    db.execute("DELETE FROM logins WHERE agent_id = %s AND marquee_id = %s", [agent_id, marquee_id])
    values = {"sealed_file": keys.encrypt(file), "expires_at": expires_at}
    return insert(db, Login, "logins", {"agent_id": agent_id, "marquee_id": marquee_id, **values})


def refresh(db: Db, read: Login, file: str, expires_at: datetime | None) -> bool:
    """Store a refreshed token, unless the login has changed since it was read."""
    query = "UPDATE logins SET sealed_file = %s, expires_at = %s WHERE id = %s AND sealed_file = %s"
    return (
        db.execute(query, [keys.encrypt(file), expires_at, read.id, read.sealed_file]).rowcount > 0
    )


def move(db: Db, agent_id: UUID, source_id: UUID, target_id: UUID) -> None:
    """Move the login along with its Genie, since it works in one place only."""
    if login := find(db, agent_id, source_id):
        db.execute("DELETE FROM logins WHERE id = %s", [login.id])
        replace(db, agent_id, target_id, login.file, login.expires_at)


def remove_all(db: Db, agent_id: UUID) -> None:
    db.execute("DELETE FROM logins WHERE agent_id = %s", [agent_id])
