"""The users, and each one's own account."""

from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import ROLES, Right
from fleet.store import agents, tokens
from fleet.store import users as stored
from fleet.store.db import transaction
from jobs.actions import tokens as token_actions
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
    notice = ""
    if action == "role":
        notice = users.set_role(actor(), user_id, request.form["role"])
    elif action == "password":
        users.set_password(actor(), user_id, request.form["password"])
    else:
        notice = users.remove(actor(), user_id)
    return done(f"{'Removed' if action == 'remove' else 'Saved'}. {notice}".strip(), ".index")


@pages.get("/account")
@needs(Right.ACCOUNT)
def account(new_token: str = "") -> str:
    with transaction() as db:
        return render_template(
            "account.html",
            tokens=[(t, tokens.describe_limits(db, t)) for t in tokens.visible_to(db, actor())],
            agents=agents.every(db),
            rights=[right for right in Right if right != Right.SEE and actor().may(right)],
            names={user.id: user.name for user in stored.every(db)},
            roles=[role for role in ROLES if actor().is_at_least(role)],
            has_platform_key=bool(stored.platform_key(db, _me())),
            new_token=new_token,
        )


@pages.post("/account/password")
@needs(Right.ACCOUNT)
def password() -> ResponseReturnValue:
    form = request.form
    begin_session(users.set_password(actor(), _me(), form["password"], form["current"]))
    notice = "Saved. Your other sessions have ended. Revoke any API token that you do not know."
    return done(notice, ".account")


@pages.post("/account/tokens")
@needs(Right.ACCOUNT)
def add_token() -> str:
    """Make a token and show it. A redirect would carry it through a cookie."""
    form = request.form
    limits = form.get("days") or None, form.getlist("agent") or None, form.getlist("allow") or None
    return account(token_actions.add(actor(), _me(), form["name"], form["role"], *limits))


@pages.post("/account/tokens/<uuid:token_id>/revoke")
@needs(Right.ACCOUNT)
def revoke_token(token_id: UUID) -> ResponseReturnValue:
    token_actions.revoke(actor(), token_id)
    return done("Revoked.", ".account")


@pages.post("/account/platform-key")
@needs(Right.VAULT)
def platform_key() -> ResponseReturnValue:
    users.set_platform_key(actor(), _me(), request.form["key"])
    return done("Saved." if request.form["key"] else "Removed.", ".account")


def _me() -> UUID:
    user_id = actor().user_id
    assert user_id
    return user_id
