"""Every page needs a login and a role. One that names no role takes an admin."""

from collections.abc import Callable
from typing import Any, TypeVar

from flask import (
    Blueprint,
    Flask,
    current_app,
    flash,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user

from fleet.errors import ThrottledError
from fleet.roles import Actor, Role
from fleet.store import throttle, users
from fleet.store.db import transaction
from jobs.actions import users as user_actions

F = TypeVar("F", bound=Callable[..., Any])
OPEN_ENDPOINTS = {"login.form", "login.submit", "static"}

pages = Blueprint("login", __name__)


class _Visitor(UserMixin):
    def __init__(self, user: users.User) -> None:
        self.id = str(user.login_id)
        self.actor = user.actor


def install(app: Flask) -> None:
    LoginManager(app).user_loader(_load)
    app.before_request(_require_role)
    app.register_blueprint(pages)


def needs(role: Role) -> Callable[[F], F]:
    def mark(view: F) -> F:
        vars(view)["role"] = role
        return view

    return mark


def actor() -> Actor:
    found: Actor = current_user.actor
    return found


def begin_session(user: users.User) -> None:
    session.clear()
    session.permanent = True
    login_user(_Visitor(user))


@pages.get("/login")
def form() -> ResponseReturnValue:
    return render_template("login.html")


@pages.post("/login")
def submit() -> ResponseReturnValue:
    try:
        user = user_actions.log_in(
            request.form["name"], request.form["password"], request.remote_addr or ""
        )
    except ThrottledError as error:
        flash(str(error), "problem")
        return render_template("login.html"), 429, {"Retry-After": str(throttle.WINDOW.seconds)}
    if not user:
        flash("Wrong name or password.", "problem")
        return render_template("login.html"), 401
    begin_session(user)
    return redirect(url_for("overview.index"), 303)


@pages.post("/logout")
@needs("viewer")
def logout() -> ResponseReturnValue:
    logout_user()
    return redirect(url_for("login.form"), 303)


def _load(login_id: str) -> _Visitor | None:
    with transaction() as db:
        user = users.by_login_id(db, login_id)
    return _Visitor(user) if user else None


def _require_role() -> ResponseReturnValue | None:
    if request.blueprint == "machines" or request.endpoint is None:
        return None  # those take a token, and an unknown address only gets its 404
    if request.endpoint in OPEN_ENDPOINTS:
        request.max_content_length = 10_000
        return None
    if not current_user.is_authenticated:
        return redirect(url_for("login.form"), 303)
    actor().require(getattr(current_app.view_functions[request.endpoint], "role", "admin"))
    return None
