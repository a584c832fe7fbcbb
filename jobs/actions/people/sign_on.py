"""Let in someone whom the OpenID provider has vouched for, with the role that their claims give."""

import itertools

from fleet.access import sign_on
from fleet.access.policy import Actor, Role
from fleet.access.sign_on import Claims
from fleet.errors import ForbiddenError
from fleet.settings import settings
from fleet.store import access, events, revisions, sessions, tokens, users
from fleet.store.db import Db, transaction
from fleet.store.events import JOB, PLAYGUARD
from fleet.store.users import User
from jobs.actions.people import users as user_actions
from jobs.queue import queues

PROVIDER = Actor("single sign-on", "admin")
# The audit log has these as actors.
RESERVED = (JOB.name, PLAYGUARD.name, PROVIDER.name, "infrastructure")


def sign_in(claims: Claims, address: str) -> User:
    """Find or make the user. Only the issuer and the subject say who that is."""
    issuer, subject, role = settings().oidc_issuer, str(claims["sub"]), sign_on.role_of(claims)
    with transaction() as db:
        access.hold(db, exclusively=True)
        user = users.with_subject(db, issuer, subject)
        if role:
            user = _with_role(db, user, role) if user else _new_user(db, claims, role)
            events.record(db, user.actor, "signed-in", user.id, f"From {address}, by {issuer}.")
            return user
        if user:
            _shut_out(db, user)
    queues.enqueue_sign_outs()
    raise ForbiddenError(
        f"Your account has no role here: none is mapped to its `{settings().oidc_role_claim}`. "
        "Ask an admin."
    )


def _new_user(db: Db, claims: Claims, role: Role) -> User:
    wanted = sign_on.name_of(claims)
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    name = next(each for each in names if each.lower() not in RESERVED and not users.find(db, each))
    user = users.create(db, name, role, None)
    events.record(db, PROVIDER, "user-added", user.id, f"As {role}.")
    return users.set_subject(db, user.id, settings().oidc_issuer, str(claims["sub"]))


def _with_role(db: Db, user: User, role: Role) -> User:
    if role != user.role:
        revisions.note(db, PROVIDER, user.id, ["role"])
        events.record(db, PROVIDER, "role-set", user.id, f"Now {role}.")
        user_actions.assign(db, PROVIDER, user.id, role)
    return users.get(db, user.id)


def _shut_out(db: Db, user: User) -> None:
    """Take away all that the user still holds. The account stays, for the day that they return."""
    events.record(db, PROVIDER, "sign-in-refused", user.id, "No claim is mapped to a role.")
    sessions.end_all(db, user.id)
    for token in tokens.remove_all_of(db, user.id):
        events.record(db, PROVIDER, "token-revoked", user.id, token.name)
    _with_role(db, user, "viewer")
