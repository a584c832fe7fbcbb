"""Every page needs a login and a right. One that names no right takes an admin."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from flask import (
    Blueprint,
    Flask,
    current_app,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_wtf.csrf import generate_csrf

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.store import sessions, users
from fleet.store.db import transaction
from jobs.actions.people import users as user_actions
from panel.refusals import refuse
from panel.replies import is_refresh, is_scripted, own_path, page_that_sent_it

F = TypeVar("F", bound=Callable[..., Any])
OPEN_ENDPOINTS = {"login.form", "login.submit", "sign_on.begin", "sign_on.back", "static"}

pages = Blueprint("login", __name__)


class _Visitor(UserMixin):
    def __init__(self, user: users.User, session_id: UUID) -> None:
        self.id = str(session_id)
        self.actor = dataclasses.replace(user.actor, session_id=session_id)


def install(app: Flask) -> None:
    LoginManager(app).user_loader(_load)
    app.before_request(_require_right)
    app.register_blueprint(pages)


def needs(right: Right) -> Callable[[F], F]:
    def mark(view: F) -> F:
        vars(view)["right"] = right
        return view

    return mark


def actor() -> Actor:
    found: Actor = current_user.actor
    return found


def begin_session(user: users.User) -> None:
    session.clear()
    g.pop("csrf_token", None)  # it was the old session's
    session.permanent = True
    login_user(_Visitor(user, user_actions.begin_session(user)))


@pages.get("/login")
def form() -> ResponseReturnValue:
    return render_template("login.html")


@pages.post("/login")
def submit() -> ResponseReturnValue:
    form = request.form
    user = user_actions.log_in(form["name"], form["password"], request.remote_addr or "")
    if not user:
        return refuse(FleetError("Wrong name or password."), 401)
    begin_session(user)
    return redirect(own_path(form.get("next", "")), 303)


@pages.post("/logout")
@needs(Right.ACCOUNT)
def logout() -> ResponseReturnValue:
    user_actions.log_out(actor())
    logout_user()
    return redirect(url_for("login.form"), 303)


def _load(session_id: str) -> _Visitor | None:
    with transaction() as db:
        user = sessions.use(db, UUID(session_id))
    return _Visitor(user, UUID(session_id)) if user else None


def _ask_for_a_login() -> ResponseReturnValue:
    if is_scripted():
        # A refresh sets no cookie, which could replace that of a login in another tab.
        return {"ended": True, "csrf": None if is_refresh() else generate_csrf()}, 401
    asked = request.full_path.removesuffix("?") if request.method == "GET" else page_that_sent_it()
    return redirect(url_for("login.form", next=asked if asked != "/" else None), 303)


def _require_right() -> ResponseReturnValue | None:
    if request.blueprint == "api" or request.endpoint is None:
        return None  # those take a token, and an unknown address only gets its 404
    if request.endpoint in OPEN_ENDPOINTS:
        request.max_content_length = 10_000
        return None
    if not current_user.is_authenticated:
        return _ask_for_a_login()
    view = current_app.view_functions[request.endpoint]
    actor().require(getattr(view, "right", Right.INSTALLATION))
    return None
