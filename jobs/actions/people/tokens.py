"""Make and revoke API tokens. None outlives or outranks the user or the token that made it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import UUID

from pydantic import Field

from fleet.access.policy import Actor, Right, Role, Scope, lesser
from fleet.errors import FleetError, ForbiddenError, NotFoundError
from fleet.store import access, agents, events, tokens, users
from fleet.store.db import Db, transaction
from fleet.support.validation import ANY_CASE, Input, Name, plainly
from jobs.rules import withdrawals


class _Request(Input):
    name: Name
    role: Annotated[Role, ANY_CASE]
    days: Annotated[float, Field(gt=0, le=36500)] | None
    operations: list[Annotated[Right, ANY_CASE]] | None = Field(min_length=1)


def add(
    actor: Actor,
    user_id: UUID,
    name: str,
    role: str = "",
    days: float | str | None = None,
    agent_names: Sequence[str] | None = None,
    operations: Sequence[str] | None = None,
) -> str:
    """Return a new token, which is not shown again. A limit that is None is the maker's own."""
    actor.require(Right.ACCOUNT if actor.user_id == user_id else Right.USERS)
    with plainly(), transaction() as db:
        most = lesser(access.admit(db, actor).role, users.get(db, user_id).role)
        given = _Request.model_validate(
            {"name": name, "role": role or most, "days": days, "operations": operations}
        )
        if lesser(given.role, most) != given.role:
            raise ForbiddenError(f"The token's role can be {most} at most.", "role")
        scope = actor.scope.narrowed(_scope(db, given, agent_names))
        token, secret = tokens.create(
            db, actor, user_id, given.name, given.role, scope, _expiry(db, actor, given.days)
        )
        detail = f"{token.name}, as {token.role}. {tokens.describe_limits(db, token)}"
        events.record(db, actor, "token-added", user_id, detail.strip())
        return secret


def revoke(actor: Actor, token_id: UUID) -> None:
    """Revoke a token and all that it made. A Genie whose password they read gets a new one."""
    actor.require_any(Right.ACCOUNT, Right.USERS)
    with transaction() as db:
        access.hold(db, exclusively=True)
        token = next((each for each in tokens.visible_to(db, actor) if each.id == token_id), None)
        if token is None:
            raise NotFoundError("You have no such token.")
        # Or a read-only token could revoke its user's others.
        if not actor.is_at_least(role := lesser(token.role, users.get(db, token.user_id).role)):
            raise ForbiddenError(f"That takes the role {role}, and yours is {actor.role}.")
        tokens.remove(db, token)
        events.record(db, actor, "token-revoked", token.user_id, token.name)
        withdrawals.replace_passwords(db, actor, access.exposed_by_tokens(db))


def _scope(db: Db, given: _Request, agent_names: Sequence[str] | None) -> Scope:
    if agent_names is not None and not agent_names:
        raise FleetError("Name at least one Agent, or leave that limit out.")
    scope = Scope(
        frozenset(agents.named(db, each).id for each in agent_names) if agent_names else None,
        frozenset(given.operations) if given.operations else None,
    )
    for right in sorted(scope.rights or ()):
        if not Actor("", given.role).may(right):
            message = f"`{right}` takes the role {right.standing.role}. Raise the token's."
            raise FleetError(message, "operations")
        if not scope.has_right(right):
            message = f"`{right}` concerns no single Agent. Leave it or the Agents out."
            raise FleetError(message, "operations")
    return scope


def _expiry(db: Db, actor: Actor, days: float | None) -> datetime | None:
    asked = datetime.now(UTC) + timedelta(days=days) if days else None
    parents = tokens.lock(db, actor.token_id).expires_at if actor.token_id else None
    return min(filter(None, (asked, parents)), default=None)
