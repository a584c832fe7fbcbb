"""Runs and the audit log."""

from flask import Blueprint, abort, render_template, request

from fleet.access.policy import Right
from fleet.settings import settings
from fleet.store import access, events, runs
from fleet.store.db import transaction
from panel.login import actor, needs
from panel.replies import PAGE_SIZE

pages = Blueprint("history", __name__)


@pages.get("/runs")
@needs(Right.MONITOR)
def list_runs() -> str:
    with transaction() as db:
        found = runs.page(db, request.args.get("result", ""), _before(), PAGE_SIZE)
        subjects = runs.subjects(db, found)
    return render_template("runs.html", runs=found, subjects=subjects, full=len(found) == PAGE_SIZE)


@pages.get("/runs/<int(max=9223372036854775807):run_id>")
@needs(Right.MONITOR)
def run(run_id: int) -> str:
    with transaction() as db:
        found = runs.get(db, run_id) or abort(404, "That run is no longer kept.")
        readable = access.may_read_log(db, actor(), found.subject_id)
        subjects = runs.subjects(db, [found])
    return render_template("run.html", run=found, readable=readable, subjects=subjects)


@pages.get("/audit")
def audit() -> str:
    with transaction() as db:
        found = events.page(db, request.args.get("q", ""), _before(), PAGE_SIZE)
    return render_template(
        "audit.html", events=found, full=len(found) == PAGE_SIZE, days=settings().audit_days
    )


def _before() -> int | None:
    return request.args.get("before", type=int)
