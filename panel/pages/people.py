"""The users, and each one's own account."""

from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import ROLES, Right
from fleet.store import agents, revisions, tokens
from fleet.store import users as stored
from fleet.store.db import snapshot
from jobs.actions.people import tokens as token_actions
from jobs.actions.people import users
from panel import forms, once
from panel.login import actor, begin_session, needs
from panel.replies import done, is_refresh

pages = Blueprint("people", __name__)


@pages.get("/users")
def index() -> str:
    with snapshot() as db:
        everyone = stored.every(db)
        version = revisions.version(db, *(user.id for user in everyone))
    roles = {role: role for role in ROLES}
    return render_template("users.html", users=everyone, roles=roles, version=version)


@pages.post("/users")
def add() -> ResponseReturnValue:
    added = users.add(actor(), *(request.form[key] for key in ("name", "role", "password")))
    return done(f"{added.name} was added.", ".index")


@pages.post("/users/<uuid:user_id>/role")
def set_role(user_id: UUID) -> ResponseReturnValue:
    if (role := forms.changed("role")) is None:
        return done("Nothing had changed.", ".index")
    notice = users.set_role(actor(), user_id, role, forms.seen())
    # An admin who steps down can no longer see this page.
    return done(f"Saved. {notice}".strip(), ".account" if user_id == _me() else ".index")


@pages.post("/users/<uuid:user_id>/password")
def set_password(user_id: UUID) -> ResponseReturnValue:
    users.set_password(actor(), user_id, request.form["password"])
    return done("Saved. Their sessions have ended.", ".index")


@pages.post("/users/<uuid:user_id>/remove")
def remove(user_id: UUID) -> ResponseReturnValue:
    notice = users.remove(actor(), user_id, request.form["confirm"])
    return done(f"Removed. {notice}".strip(), ".index")


@pages.get("/account")
@needs(Right.ACCOUNT)
def account() -> str:
    new_tokens = [] if is_refresh() else once.secrets_to_show()
    with snapshot() as db:
        return render_template(
            "account.html",
            tokens=[(t, tokens.describe_limits(db, t)) for t in tokens.visible_to(db, actor())],
            agents={agent.name: agent.name for agent in agents.every(db)},
            rights=[right for right in Right if right != Right.SEE and actor().may(right)],
            names={user.id: user.name for user in stored.every(db)},
            roles={role: role for role in ROLES if actor().is_at_least(role)},
            has_password=bool(stored.get(db, _me()).password_hash),
            has_platform_key=bool(stored.platform_key(db, _me())),
            version=revisions.version(db, _me()),
            new_tokens=new_tokens,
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
def add_token() -> ResponseReturnValue:
    form = request.form
    limits = form.get("days") or None, form.getlist("agent") or None, form.getlist("allow") or None
    once.show_once(token_actions.add(actor(), _me(), form["name"], form["role"], *limits))
    return done("", ".account")


@pages.post("/account/tokens/<uuid:token_id>/revoke")
@needs(Right.ACCOUNT)
def revoke_token(token_id: UUID) -> ResponseReturnValue:
    token_actions.revoke(actor(), token_id)
    return done("Revoked.", ".account")


@pages.post("/account/platform-key")
@needs(Right.VAULT)
def platform_key() -> ResponseReturnValue:
    users.set_platform_key(actor(), _me(), request.form["key"], forms.seen())
    return done("Saved." if request.form["key"].strip() else "Removed.", ".account")


def _me() -> UUID:
    user_id = actor().user_id
    assert user_id
    return user_id
