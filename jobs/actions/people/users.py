"""The first run, users, passwords, sessions and platform keys."""

import secrets
from datetime import timedelta
from typing import Annotated
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right, Role
from fleet.errors import FleetError, ForbiddenError, at
from fleet.settings import settings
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
from fleet.support.validation import ANY_CASE, Input, Name, Token, confirms, matching, plainly
from jobs.actions.people.sharing import follow_lost_access
from jobs.queue import queues
from jobs.rules import credentials, kept_addresses

FIRST_USER = "admin"
SHORTEST_PASSWORD = 12
# The provider is asked again after this long, so that whoever it has shut out is out here too.
SIGN_ON_SESSION = timedelta(hours=24)


class _Named(Input):
    name: Name
    role: Annotated[Role, ANY_CASE]


class _Subject(Input):
    subject: Annotated[str, matching(r"[ -~]{1,255}", "Give the claim `sub`, as it is")]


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
    with transaction() as db:
        return create(db, actor, name, role, password)


def create(db: Db, actor: Actor, name: str, role: str, password: str | None) -> User:
    """Add a user. With no password, they cannot log in until they get one or a subject."""
    actor.require(Right.USERS)
    with plainly():
        given = _Named.model_validate({"name": name, "role": role})
    user = users.create(
        db, given.name, given.role, None if password is None else _long_enough(password)
    )
    events.record(db, actor, "user-added", user.id, f"As {user.role}.")
    return user


def begin_session(user: User) -> UUID:
    with transaction() as db:
        return sessions.begin(db, user.id, SIGN_ON_SESSION if user.subject else None)


def log_out(actor: Actor) -> None:
    """End the actor's session, and what it opened in any Genie."""
    assert actor.session_id and actor.user_id
    with transaction() as db:
        sessions.end(db, actor.session_id)
        events.record(db, actor, "signed-out", actor.user_id)
    queues.enqueue_sign_outs()


def set_role(actor: Actor, user_id: UUID, role: str, seen: Seen = UNCHECKED) -> str:
    """Change a user's role, and return a notice."""
    with transaction() as db:
        return apply_role(db, actor, user_id, role, seen)


def apply_role(db: Db, actor: Actor, user_id: UUID, role: str, seen: Seen = UNCHECKED) -> str:
    actor.require(Right.USERS)
    with plainly():
        wanted = _Named.model_validate({"name": "-", "role": role}).role
    access.hold(db, exclusively=True)
    if (user := users.get(db, user_id)).role != wanted:
        revisions.replace(db, actor, user_id, seen, {"role": user.role})
        events.record(db, actor, "role-set", user_id, f"Now {wanted}.")
    with at("role"):
        notice = assign(db, actor, user_id, wanted)
    lasts = "Their next single sign-on sets it again." if user.subject else ""
    return f"{notice} {lasts}".strip()


def set_subject(actor: Actor, user_id: UUID, subject: str) -> None:
    with transaction() as db:
        apply_subject(db, actor, user_id, subject)


def apply_subject(db: Db, actor: Actor, user_id: UUID, subject: str) -> None:
    """Give an account to whoever has this subject at the OpenID provider. Its password goes."""
    actor.require(Right.USERS)
    with plainly():
        subject, issuer = _Subject(subject=subject).subject, settings().oidc_issuer
    access.hold(db, exclusively=True)
    if ((user := users.get(db, user_id)).issuer, user.subject) == (issuer, subject):
        return
    if not issuer:
        raise FleetError("Single sign-on is not set up: see GENIE_OIDC_ISSUER.", "subject")
    users.set_subject(db, user_id, issuer, subject)
    with at("subject"):
        _check_an_admin_is_left(db)
    sessions.end_all(db, user_id)
    events.record(db, actor, "subject-set", user_id, f"{subject}, of {issuer}.")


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
        notice = assign(db, actor, user_id, "viewer")
        if users.platform_key(db, user_id):
            _change_platform_key(db, actor, user_id, "")
        users.remove(db, user_id)
    returns = (
        "Unless the provider shuts them out too, they can sign on again." if user.subject else ""
    )
    return f"{notice} {returns}".strip()


def set_password(actor: Actor, user_id: UUID, password: str, current: str = "") -> User:
    """Set a password. That ends the user's sessions, in the panel and in every Genie."""
    actor.require(Right.ACCOUNT if actor.user_id == user_id else Right.USERS)
    with transaction() as db:
        user = users.get(db, user_id)
    if user.subject:  # a password would let them in after the provider has shut them out
        raise FleetError(f"{user.name} uses single sign-on, and has no password here.", "password")
    if actor.user_id == user_id and not _authenticate(user.name, current, "a session"):
        raise ForbiddenError("The current password is wrong.", "current")
    with transaction() as db:
        return give_password(db, actor, user, password)


def give_password(db: Db, actor: Actor, user: User, password: str) -> User:
    events.record(db, actor, "password-set", user.id)
    throttle.forgive(db, user.name)
    sessions.end_all(db, user.id)
    return users.set_password(db, user.id, _long_enough(password))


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


def assign(db: Db, actor: Actor, user_id: UUID, role: Role) -> str:
    """Set the role, and undo what it no longer allows. The caller holds the access lock."""
    users.set_role(db, user_id, role)
    _check_an_admin_is_left(db)
    revoked = []
    if not users.get(db, user_id).actor.may(Right.USERS):
        # They know these tokens, and could no longer make them.
        revoked = tokens.remove_made_for_others(db, user_id)
    for token in revoked:
        events.record(db, actor, "token-revoked", token.user_id, token.name)
    names = ", ".join(token.name for token in revoked)
    notice = f"The tokens that they made for others are revoked: {names}." if names else ""
    return f"{notice} {follow_lost_access(db, actor)}".strip()


def _check_an_admin_is_left(db: Db) -> None:
    if users.first_admin(db) is None:
        raise FleetError("That is the last admin with a password. Make another one first.")


def _long_enough(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise FleetError(f"A password needs at least {SHORTEST_PASSWORD} characters.", "password")
    return password
