"""The users, and each one's own account."""

from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.roles import ROLES
from fleet.store import tokens
from fleet.store import users as stored
from fleet.store.db import transaction
from jobs.actions import users
from panel.login import actor, begin_session, needs
from panel.replies import done

pages = Blueprint("people", __name__)


@pages.get("/users")
def index() -> str:
    with transaction() as db:
        return render_template("users.html", users=stored.every(db), roles=ROLES)


@pages.post("/users")
def add() -> ResponseReturnValue:
    added = users.add(actor(), *(request.form[key] for key in ("name", "role", "password")))
    return done(f"{added.name} was added.", ".index")


@pages.post("/users/<uuid:user_id>/<any(role, password, remove):action>")
def change(user_id: UUID, action: str) -> ResponseReturnValue:
    if action == "role":
        users.set_role(actor(), user_id, request.form["role"])
    elif action == "password":
        users.set_password(actor(), user_id, request.form["password"])
    else:
        users.remove(actor(), user_id)
    return done("Removed." if action == "remove" else "Saved.", ".index")


@pages.get("/account")
@needs("viewer")
def account(new_token: str = "") -> str:
    with transaction() as db:
        return render_template(
            "account.html",
            tokens=tokens.visible_to(db, actor()),
            names={user.id: user.name for user in stored.every(db)},
            roles=[role for role in ROLES if actor().is_at_least(role)],
            has_platform_key=bool(stored.platform_key(db, _me())),
            new_token=new_token,
        )


@pages.post("/account/password")
@needs("viewer")
def password() -> ResponseReturnValue:
    form = request.form
    begin_session(users.set_password(actor(), _me(), form["password"], form["current"]))
    return done("Saved. Your other sessions have ended.", ".account")


@pages.post("/account/tokens")
@needs("viewer")
def add_token() -> str:
    """No redirect, which would carry the token through a cookie."""
    return account(users.add_token(actor(), _me(), request.form["name"], request.form["role"]))


@pages.post("/account/tokens/<uuid:token_id>/revoke")
@needs("viewer")
def revoke_token(token_id: UUID) -> ResponseReturnValue:
    users.revoke_token(actor(), token_id)
    return done("Revoked.", ".account")


@pages.post("/account/platform-key")
@needs("operator")
def platform_key() -> ResponseReturnValue:
    users.set_platform_key(actor(), _me(), request.form["key"])
    return done("Saved." if request.form["key"] else "Removed.", ".account")


def _me() -> UUID:
    user_id = actor().user_id
    assert user_id
    return user_id
