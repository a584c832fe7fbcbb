"""The list of routines, the form for a new one, and the page of one."""

from datetime import datetime
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.routines import config as routine_config
from fleet.routines.config import SETTINGS
from fleet.settings import settings
from fleet.store import marquees, revisions
from fleet.store.db import Db, snapshot
from jobs.actions import routines as actions
from jobs.queries import routines as queries
from jobs.queries import tasks as task_queries
from panel import forms, once
from panel.login import actor, needs
from panel.replies import PAGE_SIZE, done, is_refresh, page_number
from panel.security import own_origin

pages = Blueprint("routines", __name__, url_prefix="/routines")


@pages.app_template_filter("in_zone")
def in_zone(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%a, %b %d, %H:%M %Z}"


@pages.get("")
@needs(Right.SEE)
def index() -> ResponseReturnValue:
    with snapshot() as db:
        return render_template("routines.html", listed=queries.listing(db, actor()))


@pages.get("/new")
@needs(Right.ROUTINE)
def new() -> ResponseReturnValue:
    with snapshot() as db:
        usable = task_queries.agents_that_take_them(db, actor(), Right.ROUTINE)
        names = {each.name: each.name for each in usable}
        return render_template("routine_new.html", agents=names, **_form(db, {}))


@pages.post("/new")
@needs(Right.ROUTINE)
def add() -> ResponseReturnValue:
    return _saved(actions.add(actor(), _changed()), "")


@pages.get("/<uuid:routine_id>")
@needs(Right.SEE)
def show(routine_id: UUID) -> ResponseReturnValue:
    page, new_secrets = page_number(), [] if is_refresh() else once.secrets_to_show()
    with snapshot() as db:
        seen = queries.show(db, actor(), routine_id)
        routine = seen.routine
        fired = queries.history(db, actor(), routine, (page - 1) * PAGE_SIZE, PAGE_SIZE + 1)
        return render_template(
            "routine.html",
            seen=seen,
            routine=routine,
            fired=fired[:PAGE_SIZE],
            more=bool(fired[PAGE_SIZE:]),
            page=page,
            why_it_waits=actions.why_its_tasks_wait(db, routine),
            url=f"{settings().public_url.rstrip('/') or own_origin()}/hooks/{routine.id}",
            new_secrets=new_secrets,
            version=revisions.version(db, routine.id),
            **_form(db, dict(routine.config())),
        )


@pages.post("/<uuid:routine_id>")
@needs(Right.ROUTINE)
def change(routine_id: UUID) -> ResponseReturnValue:
    return _saved(actions.change(actor(), routine_id, _changed(), seen=forms.seen()), "Saved.")


@pages.post("/<uuid:routine_id>/<any(pause, resume):action>")
@needs(Right.ROUTINE)
def switch(routine_id: UUID, action: str) -> ResponseReturnValue:
    return _saved(actions.change(actor(), routine_id, {"paused": action == "pause"}), "")


@pages.post("/<uuid:routine_id>/secret")
@needs(Right.ROUTINE)
def renew_secret(routine_id: UUID) -> ResponseReturnValue:
    return _saved(actions.renew_secret(actor(), routine_id), "")


@pages.post("/<uuid:routine_id>/run")
@needs(Right.TASK)
def run(routine_id: UUID) -> ResponseReturnValue:
    return done("", "tasks.show", task_id=actions.run(actor(), routine_id).id)


@pages.post("/<uuid:routine_id>/remove")
@needs(Right.ROUTINE)
def remove(routine_id: UUID) -> ResponseReturnValue:
    actions.remove(actor(), routine_id, request.form["confirm"])
    return done("Removed.", ".index")


def _changed() -> dict[str, Any]:
    """Leave out what the form has hidden, because the chosen trigger does not use it."""
    trigger = request.form.get("trigger")
    hidden = routine_config.unused_by(trigger) if trigger else []
    return forms.changed_settings({n: each for n, each in SETTINGS.items() if n not in hidden})


def _form(db: Db, stored: dict[str, Any]) -> dict[str, Any]:
    places = {"": "The least busy Genie"} | {name: name for name in marquees.names(db).values()}
    return {
        "declared": SETTINGS,
        "values": forms.shown_settings(SETTINGS, stored),
        "places": places,
    }


def _saved(saved: actions.Saved, notice: str) -> ResponseReturnValue:
    if saved.secret:
        once.show_once(saved.secret)
    # A new routine's page says by itself that its tasks will wait.
    said = saved.notice if request.endpoint != "routines.add" else ""
    return done(f"{notice} {said}".strip(), ".show", routine_id=saved.routine.id)
