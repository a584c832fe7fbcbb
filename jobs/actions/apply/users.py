"""The section `users` of a fleet file."""

from typing import Any

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, at
from fleet.store import users
from fleet.store.db import Db
from fleet.support.validation import Input, plainly
from jobs.actions.apply.references import A_SECRET, refuse_literals, resolved
from jobs.actions.people import users as user_actions


class _User(Input):
    role: str = ""
    password: Any = ""  # the first one; after that it is its user's own affair
    subject: str = ""


def apply_all(db: Db, actor: Actor, entries: dict[str, dict[str, Any]]) -> None:
    # The admins first, so that one is there when another steps down.
    for name in sorted(entries, key=lambda each: str(entries[each].get("role")).lower() != "admin"):
        with at("users", name):
            _apply(db, actor, name, entries[name])


def _apply(db: Db, actor: Actor, name: str, entry: dict[str, Any]) -> None:
    actor.require(Right.USERS)
    refuse_literals(entry, ("password",))
    with plainly():
        given = _User.model_validate(entry)
    if given.password and given.subject:
        raise FleetError("A user has a password or a subject, and never both.", "password")
    user = users.find(db, name)
    if user and user.subject and not given.subject:
        # People choose their names at the provider, so this may be anyone.
        raise FleetError(
            f"{user.name} uses single sign-on. If they are meant, give their `subject`."
        )
    password = None
    if given.password and not (user and user.password_hash):
        with at("password"):
            password = resolved(db, actor, given.password, None, A_SECRET)
    if user is None:
        user = user_actions.create(db, actor, name, given.role or "viewer", password)
    elif password:
        user_actions.give_password(db, actor, user, password)
    if given.role and given.role.strip().lower() != user.role:
        user_actions.apply_role(db, actor, user.id, given.role)
    # The same subject is left with its issuer: at another provider it is another person.
    if given.subject and given.subject != user.subject:
        user_actions.apply_subject(db, actor, user.id, given.subject)
