"""How views end: a notice and a redirect, or a refusal in the form that the caller reads."""

from typing import Any

import psycopg
from flask import Flask, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from fleet.errors import BusyError, FleetError, ForbiddenError, NotFoundError, ThrottledError
from fleet.store.db import DatabaseDownError

PAGE_SIZE = 50
RETRY_AFTER_SECONDS = 5
STATUSES = {ForbiddenError: 403, NotFoundError: 404, ThrottledError: 429, DatabaseDownError: 503}


def install(app: Flask) -> None:
    app.register_error_handler(FleetError, _refused)
    app.register_error_handler(BusyError, _busy)
    app.register_error_handler(HTTPException, lambda e: _problem(e.description, e.code))
    # What Postgres cannot hold, such as a NUL in a name that is looked up.
    app.register_error_handler(
        psycopg.DataError, lambda _: _problem("That is not valid text.", 400)
    )


def done(notice: str, endpoint: str, **values: Any) -> ResponseReturnValue:
    if notice:
        flash(notice, "notice")
    return redirect(url_for(endpoint, **values), 303)


def page_number() -> int:
    return min(max(request.args.get("page", 1, type=int), 1), 10**6)


def _busy(error: BusyError) -> ResponseReturnValue:
    return {"error": str(error)}, 503, {"Retry-After": str(RETRY_AFTER_SECONDS)}


def _refused(error: FleetError) -> ResponseReturnValue:
    status = STATUSES.get(type(error), 400)
    if status == 503:
        # No template, since showing one asks the database who is logged in.
        return {"error": "The database does not answer. Try again in a moment."}, 503
    from_a_page = request.method == "POST" and (request.referrer or "").startswith(request.host_url)
    if from_a_page and status != 403 and request.blueprint != "api":
        flash(str(error), "problem")
        return redirect(request.referrer, 303)
    return _problem(str(error), status, error.where)


def _problem(message: str, status: int, where: tuple[Any, ...] = ()) -> ResponseReturnValue:
    if request.blueprint == "api" or request.path.startswith("/api/"):
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        return {"error": message, **({"where": where} if where else {})}, status, challenge
    return render_template("problem.html", message=message), status
