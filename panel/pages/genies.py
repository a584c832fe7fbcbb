"""The page of one Genie."""

from typing import Any
from uuid import UUID

from flask import Blueprint, abort, g, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.deploy.outcome import DEPLOY_STEPS
from fleet.errors import FleetError, ForbiddenError
from fleet.genies import volumes
from fleet.settings import settings
from fleet.store import access, backups, copies, events, marquees, overview, runs
from fleet.store.db import transaction
from jobs.actions import chats, sharing
from jobs.queries import genies as genie_queries
from panel.login import actor, needs
from panel.pages.backups import chosen_backups
from panel.replies import done
from panel.security import own_origin

pages = Blueprint("genies", __name__)
_ACTIONS = {"stop": chats.stop, "restart": chats.restart, "apply": chats.apply_now}


@pages.post("/start")
@needs(Right.START)
def start() -> ResponseReturnValue:
    agent_id = request.form.get("agent", type=UUID) or abort(400, "Choose an Agent.")
    started = chats.start(actor(), agent_id, request.form.get("marquee", type=UUID))
    return done(started.notice, ".show", chat_id=started.chat.id)


@pages.get("/genies/<uuid:chat_id>")
@needs(Right.SEE)
def show(chat_id: UUID) -> ResponseReturnValue:
    context = _context(chat_id)
    g.genie_origin = context["genie"].target.url
    return render_template("genie.html", **context)


@pages.get("/genies/<uuid:chat_id>/state")
@needs(Right.SEE)
def state(chat_id: UUID) -> ResponseReturnValue:
    chats.watch(actor(), chat_id)
    context = _context(chat_id)
    parts = {
        name: render_template(f"genie_{name}.html", **context)
        for name in ("state", "lost", "history")
    }
    chat = context["genie"].chat
    return {"status": chat.status, "may_use": context["may_use"], "parts": parts}


@pages.get("/genies/<uuid:chat_id>/usage")
@needs(Right.SEE)
def usage(chat_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        genie = overview.get(db, chat_id)
    try:
        return render_template("genie_usage.html", genie=genie, usage=genie_queries.usage(chat_id))
    except FleetError as error:
        return render_template("genie_usage.html", genie=genie, problem=str(error))


@pages.get("/genies/<uuid:chat_id>/log")
@needs(Right.INSPECT)
def log(chat_id: UUID) -> ResponseReturnValue:
    try:
        return {"text": genie_queries.log(actor(), chat_id)}
    except ForbiddenError:
        raise
    except FleetError as error:
        return {"text": str(error)}


@pages.post("/genies/<uuid:chat_id>/ticket")
@needs(Right.OPEN)
def ticket(chat_id: UUID) -> ResponseReturnValue:
    return {"ticket": sharing.ticket(actor(), chat_id, own_origin())}


@pages.post("/genies/<uuid:chat_id>/<any(stop, restart, apply):action>")
@needs(Right.START)
def act(chat_id: UUID, action: str) -> ResponseReturnValue:
    _ACTIONS[action](actor(), chat_id)
    return done("", ".show", chat_id=chat_id)


@pages.post("/genies/<uuid:chat_id>/start-empty")
@needs(Right.PURGE)
def start_empty(chat_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        chat = overview.get(db, chat_id).chat
    chats.start_empty(actor(), chat.agent_id, chat.marquee_id, request.form["confirm"])
    return done("", ".show", chat_id=chat_id)


@pages.post("/genies/<uuid:chat_id>/purge")
@needs(Right.PURGE)
def purge(chat_id: UUID) -> ResponseReturnValue:
    chats.purge(actor(), chat_id, request.form["confirm"], chosen_backups())
    return done("", ".show", chat_id=chat_id)


def _context(chat_id: UUID) -> dict[str, Any]:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        found = {
            "restorable": backups.of_agent(db, genie.agent.id) if genie.chat.data_problem else [],
            "runs": runs.latest(db, chat_id, 5),
            "events": events.latest(db, chat_id, 8),
            "backups": backups.of_chat(db, genie.chat),
            "jobs": [
                (copy, copies.progress(db, copy))
                for copy in copies.latest(db, genie.agent.id, 1)
                if chat_id in (copy.source_id, copy.target_id)
            ],
            "marquees": marquees.every(db),
            "may_use": access.may(db, actor(), Right.OPEN, genie.agent),
        }
    has_own_model = genie.agent.model_url or genie.agent.auth == "mana"
    return found | {
        "genie": genie,
        "activity": genie_queries.activities([genie]).get(chat_id, ""),
        "volume_is_gone": genie.chat.data_problem == volumes.MISSING,
        "deploy_steps": DEPLOY_STEPS,
        "shared_model": "" if has_own_model else settings().model_url,
    }
