"""Every page needs a login, unless it is named here."""

from flask import Blueprint, Flask, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user

from fleet.store import users
from fleet.store.db import transaction
from fleet.store.events import Actor

OPEN_ENDPOINTS = {"login.form", "login.submit", "static", "api.report_infrastructure"}

pages = Blueprint("login", __name__)


class _Visitor(UserMixin):
    def __init__(self, user: users.User) -> None:
        self.id = str(user.login_id)
        self.actor = Actor(user.name, user.id)


def install(app: Flask) -> None:
    LoginManager(app).user_loader(_load)
    app.before_request(_require_login)
    app.register_blueprint(pages)


def actor() -> Actor:
    found: Actor = current_user.actor
    return found


@pages.get("/login")
def form() -> ResponseReturnValue:
    return render_template("login.html")


@pages.post("/login")
def submit() -> ResponseReturnValue:
    with transaction() as db:
        name = request.form["name"].replace("\0", "")
        user = users.authenticate(db, name, request.form["password"])
    if not user:
        flash("Wrong name or password.", "problem")
        return render_template("login.html"), 401
    session.clear()
    session.permanent = True
    login_user(_Visitor(user))
    return redirect(url_for("genies.index"), 303)


@pages.post("/logout")
def logout() -> ResponseReturnValue:
    logout_user()
    return redirect(url_for("login.form"), 303)


def _load(login_id: str) -> _Visitor | None:
    with transaction() as db:
        user = users.by_login_id(db, login_id)
    return _Visitor(user) if user else None


def _require_login() -> ResponseReturnValue | None:
    if request.endpoint in OPEN_ENDPOINTS or current_user.is_authenticated:
        return None
    return redirect(url_for("login.form"), 303)
