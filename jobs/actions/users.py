"""The first run, users, passwords, API tokens and platform keys."""

import secrets
from typing import Annotated
from uuid import UUID

from fleet import keys
from fleet.agent_config import ANY_CASE
from fleet.errors import FleetError, ForbiddenError, NotFoundError
from fleet.roles import Actor, Role, lesser
from fleet.store import (
    access,
    agents,
    events,
    installation,
    throttle,
    tokens,
    users,
)
from fleet.store.db import Db, transaction
from fleet.store.migrate import migrate
from fleet.store.users import User
from fleet.validation import Input, Name, Token, plainly
from jobs import credentials
from jobs.actions.sharing import evict_trespassers

FIRST_USER = "admin"
SHORTEST_PASSWORD = 12


class _Named(Input):
    name: Name
    role: Annotated[Role, ANY_CASE]


class _PlatformKey(Input):
    key: Token


def prepare_installation() -> str | None:
    """Migrate, and on the first run make the keys and a user. Returns that user's password."""
    with transaction() as db:
        migrate(db)
        installation.ensure(db)
        if users.every(db):
            return None
        password = secrets.token_urlsafe(15)
        users.create(db, FIRST_USER, "admin", password)
        return password


def check_installation() -> None:
    """A worker without the database's key would fail every job that it takes."""
    with transaction() as db:
        keys.decrypt(installation.get(db).sealed_session_key)


def log_in(name: str, password: str, address: str) -> User | None:
    name = name.replace("\0", "")
    with transaction() as db:
        throttle.attempt(db, name, address)
    with transaction() as db:
        if user := users.authenticate(db, name, password):
            throttle.forgive(db, name, address)
            events.record(db, user.actor, "signed-in", user.id, f"From {address}.")
        return user


def add(actor: Actor, name: str, role: str, password: str) -> User:
    actor.require("admin")
    with plainly(), transaction() as db:
        given = _Named.model_validate({"name": name, "role": role})
        user = users.create(db, given.name, given.role, _long_enough(password))
        events.record(db, actor, "user-added", user.id, f"As {user.role}.")
        return user


def set_role(actor: Actor, user_id: UUID, role: str) -> None:
    actor.require("admin")
    with plainly(), transaction() as db:
        _assign(db, actor, user_id, _Named.model_validate({"name": "-", "role": role}).role)


def remove(actor: Actor, user_id: UUID) -> None:
    """Their Agents stay, with no owner."""
    actor.require("admin")
    with transaction() as db:
        _assign(db, actor, user_id, "viewer")
        _change_platform_key(db, actor, users.get(db, user_id), "")
        events.record(db, actor, "user-removed", user_id)
        users.remove(db, user_id)


def set_password(actor: Actor, user_id: UUID, password: str, current: str = "") -> User:
    """It ends that user's sessions in the panel."""
    with transaction() as db:
        user = users.get(db, user_id)
    if actor.user_id != user_id:
        actor.require("admin")
    elif not log_in(user.name, current, "a session"):
        raise ForbiddenError("The current password is wrong.")
    with transaction() as db:
        events.record(db, actor, "password-set", user.id)
        throttle.forgive(db, user.name)
        return users.set_password(db, user_id, _long_enough(password))


def add_token(actor: Actor, user_id: UUID, name: str, role: str = "") -> str:
    """Returns the token, which is not shown again."""
    if actor.user_id != user_id:
        actor.require("admin")
    with plainly(), transaction() as db:
        most = lesser(actor.role, users.get(db, user_id).role)
        given = _Named.model_validate({"name": name, "role": role or most})
        if lesser(given.role, most) != given.role:
            raise ForbiddenError(f"The token's role can be {most} at most.")
        token, secret = tokens.create(db, user_id, given.name, given.role)
        events.record(db, actor, "token-added", user_id, f"{token.name}, as {token.role}.")
        return secret


def revoke_token(actor: Actor, token_id: UUID) -> None:
    with transaction() as db:
        token = next((each for each in tokens.visible_to(db, actor) if each.id == token_id), None)
        if token is None:
            raise NotFoundError("You have no such token.")
        # Or a read-only token could revoke its user's others.
        actor.require(lesser(token.role, users.get(db, token.user_id).role))
        tokens.remove(db, token)
        events.record(db, actor, "token-revoked", token.user_id, token.name)


def set_platform_key(actor: Actor, user_id: UUID, key: str) -> None:
    """It keys fibe-mana and the `fibe` MCP server for every Agent that this user owns."""
    actor.require("operator" if actor.user_id == user_id else "admin")
    with plainly(), transaction() as db:
        _change_platform_key(db, actor, users.get(db, user_id), _PlatformKey(key=key).key)


def _change_platform_key(db: Db, actor: Actor, user: User, key: str) -> None:
    if key != users.platform_key(db, user.id):
        users.set_platform_key(db, user.id, key)
        events.record(db, actor, "platform-key-set", user.id)
        for agent in agents.owned_by(db, user.id):
            credentials.follow_platform_key(db, actor, agent)


def _assign(db: Db, actor: Actor, user_id: UUID, role: Role) -> None:
    access.hold(db, exclusively=True)
    if users.get(db, user_id).role == role:
        return
    users.set_role(db, user_id, role)
    if not any(each.role == "admin" for each in users.every(db)):
        raise FleetError("That is the last admin. Make another one first.")
    events.record(db, actor, "role-set", user_id, f"Now {role}.")
    evict_trespassers(db, actor)


def _long_enough(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise FleetError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    return password
