"""What machines call. These routes take a bearer token, and never the browser's session."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from fleet.errors import FleetError
from fleet.store import marquees as stored
from fleet.store.db import DatabaseDownError, transaction
from fleet.store.events import Actor
from jobs.actions import availability
from panel.security import csrf

pages = Blueprint("api", __name__, url_prefix="/api")
csrf.exempt(pages)


@pages.put("/marquees/<name>/infrastructure")
def report_infrastructure(name: str) -> ResponseReturnValue:
    token = request.authorization.token if request.authorization else None
    with transaction() as db:
        marquee = stored.by_report_token(db, token or "")
    if marquee is None or marquee.name.lower() != name.lower():
        return {"error": "Send this Marquee's token as a bearer token."}, 401
    request.max_content_length = 4096
    body = request.get_json(force=True, silent=True)
    state = str(body.get("state", "")) if isinstance(body, dict) else ""
    report = availability.report_infrastructure(Actor("infrastructure"), marquee.id, state)
    return {"accepted": report.accepted, "detail": report.detail}


@pages.errorhandler(FleetError)
def _refused(error: FleetError) -> ResponseReturnValue:
    return {"error": str(error)}, 503 if isinstance(error, DatabaseDownError) else 400
