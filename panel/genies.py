"""The overview, and the page of one Genie."""

from typing import Any
from uuid import UUID

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fleet import genie_api
from fleet.outcome import DEPLOY_STEPS
from fleet.settings import settings
from fleet.store import agents, duties, events, installation, marquees, overview, runs
from fleet.store.db import transaction
from jobs import pulse
from jobs.actions import chats
from panel.login import actor
from panel.security import own_origin

pages = Blueprint("genies", __name__)
_ACTIONS = {"stop": chats.stop, "restart": chats.restart, "apply": chats.apply_now}


@pages.get("/")
def index() -> ResponseReturnValue:
    with transaction() as db:
        found = {"genies": overview.every(db), "agents": agents.every(db)}
        hosts, rounds = marquees.every(db), duties.every(db)
    playguard = {"duties": rounds, "warnings": pulse.warnings(rounds)}
    return render_template("overview.html", marquees=hosts, **found, **playguard)


@pages.post("/start")
def start() -> ResponseReturnValue:
    agent_id = request.form.get("agent", type=UUID) or abort(400, "Choose an Agent.")
    started = chats.start(actor(), agent_id, request.form.get("marquee", type=UUID))
    if started.notice:
        flash(started.notice, "notice")
    return _back(started.chat.id)


@pages.get("/genies/<uuid:chat_id>")
def show(chat_id: UUID) -> ResponseReturnValue:
    context = _context(chat_id)
    g.genie_origin = context["genie"].target.url
    return render_template("genie.html", **context)


@pages.get("/genies/<uuid:chat_id>/state")
def state(chat_id: UUID) -> ResponseReturnValue:
    chats.watch(chat_id)
    context = _context(chat_id)
    parts = {
        name: render_template(f"genie_{name}.html", **context) for name in ("state", "history")
    }
    return {"status": context["genie"].chat.status, "parts": parts}


@pages.post("/genies/<uuid:chat_id>/ticket")
def ticket(chat_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        password = overview.get(db, chat_id).chat.password
    return {"ticket": genie_api.ticket(password, own_origin())}


@pages.post("/genies/<uuid:chat_id>/<any(stop, restart, apply):action>")
def act(chat_id: UUID, action: str) -> ResponseReturnValue:
    _ACTIONS[action](actor(), chat_id)
    return _back(chat_id)


@pages.post("/genies/<uuid:chat_id>/purge")
def purge(chat_id: UUID) -> ResponseReturnValue:
    chats.purge(actor(), chat_id, request.form["confirm"])
    return _back(chat_id)


@pages.get("/runs/<int:run_id>")
def run(run_id: int) -> ResponseReturnValue:
    with transaction() as db:
        found = runs.get(db, run_id) or abort(404, "That run is no longer kept.")
    return render_template("run.html", run=found)


@pages.get("/trust")
def trust() -> ResponseReturnValue:
    return render_template("trust.html")


@pages.get("/genie-fleet-ca.crt")
def ca() -> ResponseReturnValue:
    with transaction() as db:
        certificate = installation.get(db).ca_certificate
    headers = {"Content-Disposition": "attachment"}
    return Response(certificate, mimetype="application/x-pem-file", headers=headers)


def _context(chat_id: UUID) -> dict[str, Any]:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        history = {"runs": runs.latest(db, chat_id, 5), "events": events.latest(db, chat_id, 8)}
    shared_model = (
        "" if genie.agent.model_url or genie.agent.auth == "mana" else settings().model_url
    )
    return {"genie": genie, "deploy_steps": DEPLOY_STEPS, "shared_model": shared_model, **history}


def _back(chat_id: UUID) -> ResponseReturnValue:
    return redirect(url_for("genies.show", chat_id=chat_id), 303)
