"""Answer a refusal in the form that its caller reads: the API, a form's script or a page."""

from dataclasses import asdict
from typing import Any

import psycopg
from flask import Flask, current_app, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, generate_csrf
from redis import RedisError
from werkzeug.exceptions import HTTPException

from fleet.agents.config import SETTINGS as AGENT_SETTINGS
from fleet.errors import (
    BusyError,
    ConsentError,
    FleetError,
    ForbiddenError,
    NotFoundError,
    Problem,
    ThrottledError,
)
from fleet.marquees.config import SETTINGS as MARQUEE_SETTINGS
from fleet.store import throttle
from fleet.store.db import DatabaseDownError
from fleet.store.revisions import ConflictError
from fleet.support.validation import TOO_DEEP
from panel.replies import is_scripted

STATUSES = {
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    ThrottledError: 429,
    BusyError: 503,
}
HEADERS = {429: {"Retry-After": str(throttle.WINDOW.seconds)}, 503: {"Retry-After": "5"}}
LABELS = {name: each.label for name, each in (AGENT_SETTINGS | MARQUEE_SETTINGS).items()}
# In place of the framework's words.
EXPLANATIONS = {
    404: "There is nothing at this address.",
    405: "This address cannot be asked for in that way.",
    413: "That is more than the panel takes at once. Send fewer or smaller files.",
    500: "The panel has failed, and its log says why. That may or may not have been done.",
}
OLD_PAGE = "This page was loaded in an earlier session, so nothing was done. Send it again."
NO_DATABASE = "The database does not answer. Try again in a moment."


def install(app: Flask) -> None:
    for kind, message, status in (
        (CSRFError, OLD_PAGE, 400),
        (RecursionError, TOO_DEEP, 400),
        # What Postgres cannot hold, such as a NUL in a name that is looked up.
        (psycopg.DataError, "That is not valid text.", 400),
        (psycopg.errors.ProgramLimitExceeded, "That is too long to be stored.", 400),
        (RedisError, "Redis does not answer. Try again in a moment.", 503),
    ):
        app.register_error_handler(kind, lambda _, m=message, s=status: refuse(FleetError(m), s))
    app.register_error_handler(FleetError, lambda e: refuse(e, STATUSES.get(type(e), 400)))
    app.register_error_handler(HTTPException, _from_the_framework)
    app.register_error_handler(DatabaseDownError, _database_away)
    app.register_error_handler(psycopg.OperationalError, _database_away)


def refuse(error: FleetError, status: int) -> ResponseReturnValue:
    headers = HEADERS.get(status, {})
    if _is_for_a_program():
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        where = {"where": error.where} if error.where else {}
        return {"error": str(error), **where}, status, headers | challenge
    if is_scripted():
        return _for_a_form(error), status, headers
    is_a_login = request.endpoint == "login.submit" or request.blueprint == "sign_on"
    page = "login.html" if is_a_login else "problem.html"
    return render_template(page, problems=list(map(_labelled, error.problems))), status, headers


def _is_for_a_program() -> bool:
    return request.blueprint == "api" or request.path.startswith("/api/")


def _for_a_form(error: FleetError) -> dict[str, Any]:
    problems = [each._asdict() for each in error.problems]
    if isinstance(error, ConflictError):
        for problem, conflict in zip(problems, error.conflicts, strict=True):
            problem["conflict"] = asdict(conflict)
    return {"problems": problems, "asks": isinstance(error, ConsentError), "csrf": generate_csrf()}


def _labelled(problem: Problem) -> str:
    label = LABELS.get(str(problem.where[0])) if problem.where else None
    return f"{label}: {problem.message}" if label else problem.message


def _from_the_framework(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    is_stock = error.description == type(error).description
    message = EXPLANATIONS.get(status) if is_stock else None
    return refuse(FleetError(message or str(error.description)), status)


def _database_away(_: Exception) -> ResponseReturnValue:
    if _is_for_a_program() or is_scripted():
        return refuse(FleetError(NO_DATABASE), 503)
    # Not render_template, which asks the database who is logged in.
    page = current_app.jinja_env.get_template("away.html").render(message=NO_DATABASE)
    return page, 503, HEADERS[503]
