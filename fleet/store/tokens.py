"""API tokens. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from fleet.access.policy import Actor, Right, Role, Scope, lesser
from fleet.errors import ForbiddenError
from fleet.store import agents, users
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
    maker_id: UUID | None
    parent_id: UUID | None
    expires_at: datetime | None
    agent_ids: list[UUID] | None
    rights: list[str] | None

    @property
    def scope(self) -> Scope:
        return Scope(
            None if self.agent_ids is None else frozenset(self.agent_ids),
            None if self.rights is None else frozenset(map(Right, self.rights)),
        )

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)


def hashed(token: str) -> str:
    """Hash a token. It needs no salt, since it is random and too long to guess."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def create(
    db: Db,
    maker: Actor,
    user_id: UUID,
    name: str,
    role: Role,
    scope: Scope,
    expires_at: datetime | None,
) -> tuple[Token, str]:
    secret = f"genie_{secrets.token_urlsafe(32)}"
    values = {
        "user_id": user_id,
        "name": name,
        "role": role,
        "hash": hashed(secret),
        "maker_id": maker.user_id,
        "parent_id": maker.token_id,
        "expires_at": expires_at,
        "agent_ids": None if scope.agents is None else sorted(scope.agents),
        "rights": None if scope.rights is None else sorted(each.value for each in scope.rights),
    }
    return insert(db, Token, "api_tokens", values), secret


def lock(db: Db, token_id: UUID) -> Token:
    """Keep a token from being revoked until the transaction ends."""
    if token := one(db, Token, "SELECT * FROM api_tokens WHERE id = %s FOR KEY SHARE", [token_id]):
        return token
    raise ForbiddenError("This token was revoked.")


def visible_to(db: Db, actor: Actor) -> list[Token]:
    query = "SELECT * FROM api_tokens WHERE %s OR user_id = %s ORDER BY created_at"
    return many(db, Token, query, [actor.may(Right.USERS), actor.user_id])


def describe_limits(db: Db, token: Token) -> str:
    limits = []
    if token.agent_ids is not None:
        names = sorted(agent.name for agent in agents.with_ids(db, token.agent_ids))
        limits.append(f"Only for: {', '.join(names) or 'Agents that were deleted'}.")
    if token.rights is not None:
        limits.append(f"Only to: {', '.join(token.rights)}.")
    if token.expires_at:
        word = "Expired" if token.expired else "Expires"
        limits.append(f"{word} {token.expires_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC.")
    return " ".join(limits)


def remove_made_for_others(db: Db, maker_id: UUID) -> list[Token]:
    query = "DELETE FROM api_tokens WHERE maker_id = %s AND user_id <> maker_id RETURNING *"
    return many(db, Token, query, [maker_id])


def remove_all_of(db: Db, user_id: UUID) -> list[Token]:
    return many(db, Token, "DELETE FROM api_tokens WHERE user_id = %s RETURNING *", [user_id])


def remove(db: Db, token: Token) -> None:
    db.execute("DELETE FROM api_tokens WHERE id = %s", [token.id])


def bearer(db: Db, secret: str) -> Actor | None:
    """Find the actor of a token. A token never outranks its user."""
    token = one(db, Token, "SELECT * FROM api_tokens WHERE hash = %s", [hashed(secret)])
    if token is None or token.expired:
        return None
    db.execute(
        """UPDATE api_tokens SET used_at = now()
           WHERE id = %s AND coalesce(used_at < now() - interval '1 minute', true)""",
        [token.id],
    )
    user = users.get(db, token.user_id)
    name, role = f"{user.name} (token {token.name})", lesser(user.role, token.role)
    return Actor(name, role, user.id, token.scope, token.id)
