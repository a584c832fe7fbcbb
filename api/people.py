"""Operations on users and API tokens."""

from datetime import datetime
from uuid import UUID

from api.genies import Text
from api.operation import Version, operation
from api.views import Done, View
from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.store import revisions, tokens
from fleet.store import users as stored
from fleet.store.db import snapshot, transaction
from fleet.store.revisions import Seen
from jobs.actions.people import tokens as token_actions
from jobs.actions.people import users


class UserView(View):
    name: str
    role: str


class Me(UserView):
    rights: list[Right]  # those that its role and its limits allow, for some Agent at least


class UserDetail(UserView):
    subject: str | None  # what the OpenID provider calls someone who uses single sign-on
    version: int


class TokenView(View):
    id: UUID
    name: str
    user: str
    role: str
    created_at: datetime
    used_at: datetime | None
    expires_at: datetime | None
    limits: str


@operation("GET /me", Right.SEE)
def get_me(actor: Actor) -> Me:
    """Show who you are, and with which role."""
    return Me.of(actor, rights=list(filter(actor.may, Right)))


@operation("GET /users", Right.SHARE, Right.USERS)
def list_users(actor: Actor) -> list[UserDetail]:
    """List the users."""
    with snapshot() as db:
        return [
            UserDetail.of(user, version=revisions.version(db, user.id)) for user in stored.every(db)
        ]


@operation("POST /users", Right.USERS)
def add_user(actor: Actor, name: str, password: str, role: str = "operator") -> UserView:
    """Add a user."""
    return UserView.of(users.add(actor, name, role, password))


@operation("PATCH /users", Right.USERS)
def set_role(actor: Actor, user: str, role: str, version: Version = None) -> Done:
    """Change a user's role. A Genie that they lose access to is restarted."""
    return Done(notice=users.set_role(actor, _id(actor, user), role, Seen(version)))


@operation("PUT /subject", Right.USERS)
def set_subject(actor: Actor, user: str, subject: str) -> Done:
    """Move a user to single sign-on, as the one with this `sub`. Their password is removed."""
    users.set_subject(actor, _id(actor, user), subject)
    return Done()


@operation("DELETE /users", Right.USERS)
def remove_user(actor: Actor, user: str) -> Done:
    """Remove a user and their tokens. Their Agents stay, with no owner."""
    return Done(notice=users.remove(actor, _id(actor, user)))


@operation("PUT /password", Right.ACCOUNT, Right.USERS)
def set_password(actor: Actor, password: str, user: str = "", current: str = "") -> Done:
    """Set your own password, which takes the current one, or as an admin another's."""
    users.set_password(actor, _id(actor, user), password, current)
    return Done()


@operation("PUT /platform-key", Right.VAULT, Right.USERS)
def set_platform_key(actor: Actor, key: str, user: str = "") -> Done:
    """Store your platform API key, or as an admin another's. An empty one removes it."""
    users.set_platform_key(actor, _id(actor, user), key)
    return Done()


@operation("GET /tokens", Right.ACCOUNT, Right.USERS)
def list_tokens(actor: Actor) -> list[TokenView]:
    """List your API tokens, or as an admin everyone's."""
    with transaction() as db:
        names = {user.id: user.name for user in stored.every(db)}
        return [
            TokenView.of(each, user=names[each.user_id], limits=tokens.describe_limits(db, each))
            for each in tokens.visible_to(db, actor)
        ]


@operation("POST /tokens", Right.ACCOUNT, Right.USERS)
def add_token(
    actor: Actor,
    name: str,
    role: str = "",
    user: str = "",
    days: float | None = None,
    agents: list[str] | None = None,
    operations: list[str] | None = None,
) -> Text:
    """Make an API token, which is shown only now. It keeps its maker's limits."""
    return Text(
        text=token_actions.add(actor, _id(actor, user), name, role, days, agents, operations)
    )


@operation("DELETE /tokens/{token}", Right.ACCOUNT, Right.USERS)
def revoke_token(actor: Actor, token: UUID) -> Done:
    """Revoke an API token, and every token that it made."""
    token_actions.revoke(actor, token)
    return Done()


def _id(actor: Actor, name: str) -> UUID:
    """Find a user's id. With no name it is the actor's own, or locally the first admin's."""
    with transaction() as db:
        if name:
            return stored.named(db, name).id
        if user := stored.get(db, actor.user_id) if actor.user_id else stored.first_admin(db):
            return user.id
    raise FleetError("There is no user yet.")
