"""The first run, users, passwords, sessions and platform keys."""

import secrets
from typing import Annotated
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right, Role
from fleet.errors import FleetError, ForbiddenError, at
from fleet.store import (
    access,
    agents,
    events,
    installation,
    revisions,
    sessions,
    throttle,
    tokens,
    users,
    vault,
)
from fleet.store.db import Db, transaction
from fleet.store.migrate import migrate
from fleet.store.revisions import UNCHECKED, Seen
from fleet.store.users import User
from fleet.support.validation import ANY_CASE, Input, Name, Token, confirms, plainly
from jobs.actions.sharing import follow_lost_access
from jobs.queue import queues
from jobs.rules import credentials, kept_addresses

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
        kept_addresses.allow_once(db)
        if users.every(db):
            return None
        password = secrets.token_urlsafe(15)
        users.create(db, FIRST_USER, "admin", password)
        return password


def check_installation() -> None:
    """Refuse to start without the database's key, since every job would fail."""
    with transaction() as db:
        keys.decrypt(installation.get(db).sealed_session_key)


def log_in(name: str, password: str, address: str) -> User | None:
    if user := _authenticate(name, password, address):
        with transaction() as db:
            events.record(db, user.actor, "signed-in", user.id, f"From {address}.")
    return user


def _authenticate(name: str, password: str, address: str) -> User | None:
    name = name.replace("\0", "")
    with transaction() as db:
        throttle.attempt(db, name, address)
    with transaction() as db:
        if user := users.authenticate(db, name, password):
            throttle.forgive(db, name, address)
        return user


def add(actor: Actor, name: str, role: str, password: str) -> User:
    actor.require(Right.USERS)
    with plainly(), transaction() as db:
        given = _Named.model_validate({"name": name, "role": role})
        user = users.create(db, given.name, given.role, _long_enough(password))
        events.record(db, actor, "user-added", user.id, f"As {user.role}.")
        return user


def begin_session(user: User) -> UUID:
    with transaction() as db:
        return sessions.begin(db, user.id)


def log_out(actor: Actor) -> None:
    """End the actor's session, and what it opened in any Genie."""
    assert actor.session_id and actor.user_id
    with transaction() as db:
        sessions.end(db, actor.session_id)
        events.record(db, actor, "signed-out", actor.user_id)
    queues.enqueue_sign_outs()


def set_role(actor: Actor, user_id: UUID, role: str, seen: Seen = UNCHECKED) -> str:
    """Change a user's role, and return a notice."""
    actor.require(Right.USERS)
    with plainly(), transaction() as db:
        wanted = _Named.model_validate({"name": "-", "role": role}).role
        access.hold(db, exclusively=True)
        if (before := users.get(db, user_id).role) != wanted:
            revisions.replace(db, actor, user_id, seen, {"role": before})
            events.record(db, actor, "role-set", user_id, f"Now {wanted}.")
        with at("role"):
            return _assign(db, actor, user_id, wanted)


def remove(actor: Actor, user_id: UUID, confirmation: str | None = None) -> str:
    """Remove a user, and return a notice. Their Agents stay, with no owner."""
    actor.require(Right.USERS)
    with transaction() as db:
        access.hold(db, exclusively=True)
        user = users.get(db, user_id)
        if confirmation is not None and not confirms(confirmation, user.name):
            message = f"Nobody was removed. To confirm, type their name: {user.name}"
            raise FleetError(message, "confirm")
        events.record(db, actor, "user-removed", user_id)
        vault.leave_shared_links(db, user_id)
        notice = _assign(db, actor, user_id, "viewer")
        if users.platform_key(db, user_id):
            _change_platform_key(db, actor, user_id, "")
        users.remove(db, user_id)
    return notice


def set_password(actor: Actor, user_id: UUID, password: str, current: str = "") -> User:
    """Set a password. That ends the user's sessions, in the panel and in every Genie."""
    actor.require(Right.ACCOUNT if actor.user_id == user_id else Right.USERS)
    with transaction() as db:
        user = users.get(db, user_id)
    if actor.user_id == user_id and not _authenticate(user.name, current, "a session"):
        raise ForbiddenError("The current password is wrong.", "current")
    with transaction() as db:
        events.record(db, actor, "password-set", user.id)
        throttle.forgive(db, user.name)
        sessions.end_all(db, user_id)
        return users.set_password(db, user_id, _long_enough(password))


def set_platform_key(actor: Actor, user_id: UUID, key: str, seen: Seen = UNCHECKED) -> None:
    """Store the key for fibe-mana and the `fibe` MCP server of this user's Agents."""
    actor.require(Right.VAULT if actor.user_id == user_id else Right.USERS)
    with plainly(), transaction() as db:
        key = _PlatformKey(key=key).key
        access.hold(db, exclusively=True)
        if key != users.platform_key(db, users.get(db, user_id).id):
            revisions.replace(db, actor, user_id, seen, {"key": None})
            events.record(db, actor, "platform-key-set" if key else "platform-key-removed", user_id)
            _change_platform_key(db, actor, user_id, key)


def _change_platform_key(db: Db, actor: Actor, user_id: UUID, key: str) -> None:
    users.set_platform_key(db, user_id, key)
    for agent in agents.owned_by(db, user_id):
        credentials.follow_platform_key(db, actor, agent, removed=not key)


def _assign(db: Db, actor: Actor, user_id: UUID, role: Role) -> str:
    """Set the role, and undo what it no longer allows. The caller holds the access lock."""
    users.set_role(db, user_id, role)
    if users.first_admin(db) is None:
        raise FleetError("That is the last admin. Make another one first.")
    revoked = []
    if not users.get(db, user_id).actor.may(Right.USERS):
        # They know these tokens, and could no longer make them.
        revoked = tokens.remove_made_for_others(db, user_id)
    for token in revoked:
        events.record(db, actor, "token-revoked", token.user_id, token.name)
    names = ", ".join(token.name for token in revoked)
    notice = f"The tokens that they made for others are revoked: {names}." if names else ""
    return f"{notice} {follow_lost_access(db, actor)}".strip()


def _long_enough(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise FleetError(f"A password needs at least {SHORTEST_PASSWORD} characters.", "password")
    return password
