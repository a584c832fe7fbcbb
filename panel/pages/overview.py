"""The fleet at a glance."""

from collections import Counter
from uuid import UUID

from flask import Blueprint, Response, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter

from fleet.access.policy import Right
from fleet.store import (
    access,
    agents,
    chats,
    duties,
    images,
    incidents,
    installation,
    marquees,
    overview,
)
from fleet.store.db import Db, transaction
from fleet.support.validation import plainly
from jobs.actions import chats as chat_actions
from jobs.queries import genies as genie_queries
from jobs.queue import worker_health
from panel.login import actor, needs
from panel.pages import starting
from panel.replies import PAGE_SIZE, page_number, page_that_sent_it

pages = Blueprint("overview", __name__)
MOST_INCIDENTS = 8
ALWAYS_COUNTED = ("running", "pending", "error", "stopped")


@pages.get("/")
@needs(Right.SEE)
def index() -> ResponseReturnValue:
    asked, page = request.args, page_number()
    filters = asked.get("q", ""), asked.get("status", ""), asked.get("marquee", type=UUID)
    with transaction() as db:
        genies, more = overview.search(db, *filters, (page - 1) * PAGE_SIZE, PAGE_SIZE)
        totals: Counter[str] = Counter()
        for (_, condition), count in chats.conditions(db).items():
            totals[condition] += count
        hosts, rounds = marquees.names(db), duties.every(db)
        found = {
            "usable": access.permitted(db, actor(), Right.START, [genie.agent for genie in genies]),
            "incidents": incidents.open_ones(db, MOST_INCIDENTS),
            "incident_count": sum(incidents.open_counts(db).values()),
            "stuck": incidents.stuck_deliveries(db),
            "first_steps": None if totals else _first_steps(db),
        }
    return render_template(
        "overview.html",
        genies=genies,
        activities=genie_queries.activities(genies),
        totals=totals,
        conditions=[
            each
            for each in chats.CONDITIONS
            if totals[each] or each in (*ALWAYS_COUNTED, filters[1])
        ],
        more=more,
        page=page,
        marquees=hosts,
        duties=rounds,
        warnings=worker_health.warnings(rounds),
        **found,
    )


@pages.post("/bulk")
@needs(Right.STOP)
def bulk() -> ResponseReturnValue:
    with plainly():
        action: chat_actions.BulkAction = TypeAdapter(chat_actions.BulkAction).validate_python(
            request.form["action"]
        )
    chosen = request.form.getlist("genie", type=UUID)
    refused = chat_actions.in_bulk(actor(), action, chosen, agreed=())
    for reason in sorted(set(refused.values()))[:5]:
        flash(reason[:300], "problem")
    flash(f"Asked {len(chosen) - len(refused)} of {len(chosen)} to {action}.", "notice")
    return redirect(page_that_sent_it(), 303)


@pages.get("/trust")
@needs(Right.SEE)
def trust() -> ResponseReturnValue:
    return render_template("trust.html")


@pages.get("/genie-fleet-ca.crt")
@needs(Right.SEE)
def ca() -> ResponseReturnValue:
    with transaction() as db:
        certificate = installation.get(db).ca_certificate
    headers = {"Content-Disposition": "attachment"}
    return Response(certificate, mimetype="application/x-pem-file", headers=headers)


def _first_steps(db: Db) -> dict[str, object]:
    hosts, some = marquees.every(db), agents.search(db, "", 0, PAGE_SIZE)
    usable = access.permitted(db, actor(), Right.START, some)
    return {
        "marquees": hosts,
        "ready": any(host.ever_ready for host in hosts),
        "image": any(images.on_marquee(db, host.id) for host in hosts),
        "agent": (agent := next((each for each in some if each.id in usable), None)),
        "starts": starting.choices(db, [agent])[agent.id] if agent else None,
    }
