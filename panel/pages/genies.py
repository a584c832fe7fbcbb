"""The page of one Genie."""

from typing import Any
from uuid import UUID

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.deploy.outcome import DEPLOY_STEPS
from fleet.errors import FleetError, ForbiddenError
from fleet.gateway import destinations
from fleet.genies import volumes
from fleet.genies.probes import Health
from fleet.settings import settings
from fleet.store import access, backups, copies, events, marquees, overview, runs
from fleet.store.db import transaction
from fleet.support.validation import host_name
from jobs.actions import agents, chats
from jobs.actions.people import sharing
from jobs.queries import genies as genie_queries
from jobs.rules import tasks as task_rules
from panel import forms
from panel.login import actor, needs
from panel.pages.backups import chosen_backups
from panel.replies import done, is_refresh
from panel.security import own_origin

pages = Blueprint("genies", __name__)


@pages.post("/start")
@needs(Right.START)
def start() -> ResponseReturnValue:
    marquee_id = forms.chosen_id("marquee") if request.form.get("marquee") else None
    started = chats.start(actor(), forms.chosen_id("agent"), marquee_id, forms.agreed())
    return done(started.notice, ".show", chat_id=started.chat.id)


@pages.get("/genies/<uuid:chat_id>")
@needs(Right.SEE)
def show(chat_id: UUID) -> ResponseReturnValue:
    if is_refresh():
        chats.watch(actor(), chat_id)
    context = _context(chat_id)
    g.genie_origin = context["genie"].target.url
    return render_template("genie.html", **context)


@pages.get("/genies/<uuid:chat_id>/reach")
@needs(Right.OPEN)
def reach(chat_id: UUID) -> ResponseReturnValue:
    """Tell the page whether to open the terminal, and if not, whose fault that is."""
    probe, announces = genie_queries.reach(actor(), chat_id)
    problems = {
        Health.HEALTHY: "",
        Health.TLS_ERROR: f"Its certificate is not accepted yet ({probe.detail}).",
    }
    silent = f"The Genie does not answer ({probe.detail}). Its terminal opens as soon as it does."
    return {
        "problem": problems.get(probe.health, silent),
        "unrouted": probe.status is not None,
        "announces": announces,
    }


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
    if action == "restart":
        chats.restart(actor(), chat_id, forms.agreed())
    else:
        (chats.stop if action == "stop" else chats.apply_now)(actor(), chat_id, forms.agreed())
    return done("", ".show", chat_id=chat_id)


@pages.post("/genies/<uuid:chat_id>/wake")
@needs(Right.OPEN)
def wake(chat_id: UUID) -> ResponseReturnValue:
    chats.wake(actor(), chat_id)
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


@pages.post("/genies/<uuid:chat_id>/allow")
@needs(Right.EDIT)
def allow(chat_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        agent_id = overview.get(db, chat_id).agent.id
    agents.allow_host(actor(), agent_id, request.form.get("host", ""))
    return done("It is on the Agent's allow-list now.", ".show", chat_id=chat_id)


def _context(chat_id: UUID) -> dict[str, Any]:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        copy = genie_queries.copy_to_mention(db, genie.chat)
        may_use = access.may(db, actor(), Right.OPEN, genie.agent)
        found = {
            "restorable": backups.of_agent(db, genie.agent.id) if genie.chat.data_problem else [],
            "runs": runs.latest(db, chat_id, 5),
            "events": events.latest(db, chat_id, 8),
            "backups": backups.of_chat(db, genie.chat),
            "open_tasks": task_rules.interruption(db, [chat_id]),
            "copy": copy,
            "copying": copy is not None and copy.state == "owed",
            "progress": copies.progress(db, copy) if copy else "",
            "elsewhere": {
                key: name for key, name in marquees.names(db).items() if key != genie.marquee.id
            },
            "may_use": may_use,
            "refused": genie_queries.refused(db, actor(), genie) if may_use else [],
        }
    has_own_model = genie.agent.model_url or genie.agent.auth == "mana"
    return found | {
        "genie": genie,
        "activity": genie_queries.activities([genie]).get(chat_id, ""),
        "volume_is_gone": genie.chat.data_problem == volumes.MISSING,
        "why_uncounted": destinations.why_uncounted(genie.agent.config()) if may_use else "",
        "is_a_name": host_name,
        "deploy_steps": DEPLOY_STEPS,
        "shared_model": "" if has_own_model else settings().model_url,
    }
