"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.roles import Actor, Role, lesser
from fleet.store import users
from fleet.store.db import Db, insert, many, one


@dataclass(frozen=True)
class Token:
    id: UUID
    user_id: UUID
    name: str
    role: Role
    hash: str
    created_at: datetime
    used_at: datetime | None


def hashed(token: str) -> str:
    """A plain hash will do: a token is random, and too long to guess."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def create(db: Db, user_id: UUID, name: str, role: Role) -> tuple[Token, str]:
    secret = f"genie_{secrets.token_urlsafe(32)}"
    values = {"user_id": user_id, "name": name, "role": role, "hash": hashed(secret)}
    return insert(db, Token, "api_tokens", values), secret


def visible_to(db: Db, actor: Actor) -> list[Token]:
    query = "SELECT * FROM api_tokens WHERE %s OR user_id = %s ORDER BY created_at"
    return many(db, Token, query, [actor.role == "admin", actor.user_id])


def remove(db: Db, token: Token) -> None:
    db.execute("DELETE FROM api_tokens WHERE id = %s", [token.id])


def bearer(db: Db, secret: str) -> Actor | None:
    """A token never outranks its user."""
    token = one(db, Token, "SELECT * FROM api_tokens WHERE hash = %s", [hashed(secret)])
    if token is None:
        return None
    db.execute(
        """UPDATE api_tokens SET used_at = now()
           WHERE id = %s AND coalesce(used_at < now() - interval '1 minute', true)""",
        [token.id],
    )
    user = users.get(db, token.user_id)
    return Actor(f"{user.name} (token {token.name})", lesser(user.role, token.role), user.id)
