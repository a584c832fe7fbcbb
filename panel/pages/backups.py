"""Backups, restores and moves."""

from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.settings import settings
from fleet.store import agents, copies, installation
from fleet.store import backups as stored
from fleet.store.db import transaction
from jobs.actions import backups
from panel import forms
from panel.login import actor, needs
from panel.replies import PAGE_SIZE, done, page_number

pages = Blueprint("backups", __name__)


@pages.get("/installations/<uuid:_id>")
@pages.get("/backups")
@needs(Right.SEE)
def index(_id: UUID | None = None) -> str:
    page = page_number()
    with transaction() as db:
        this = installation.get(db).id
        found = agents.search(db, "", (page - 1) * PAGE_SIZE, PAGE_SIZE + 1)
        return render_template(
            "backups.html",
            agents=found[:PAGE_SIZE],
            page=page,
            more=len(found) > PAGE_SIZE,
            newest=stored.newest_of_each(db),
            own_backups=stored.of_agent(db, this),
            own_jobs=copies.latest(db, this, 1),
            own_hours=settings().control_plane_backup_hours,
            left_over=stored.of_deleted_agents(db),
        )


@pages.post("/backups/control-plane")
def back_up_control_plane() -> ResponseReturnValue:
    backups.back_up_control_plane(actor())
    return done("", ".index")


@pages.post("/backups/remove")
@needs(Right.PURGE)
def remove() -> ResponseReturnValue:
    backups.remove(actor(), request.form.getlist("snapshot"), request.form["confirm"])
    return done("They are being removed.", ".index")


@pages.post("/genies/<uuid:chat_id>/backup")
@needs(Right.BACKUP)
def back_up(chat_id: UUID) -> ResponseReturnValue:
    backups.back_up(actor(), chat_id)
    return done("", "genies.show", chat_id=chat_id)


@pages.post("/genies/<uuid:chat_id>/move")
@needs(Right.RESTORE)
def move(chat_id: UUID) -> ResponseReturnValue:
    copy = backups.move(actor(), chat_id, forms.chosen_id("marquee"), forms.agreed())
    return done("", "genies.show", chat_id=copy.target_id)


@pages.post("/agents/<uuid:agent_id>/restore")
@needs(Right.RESTORE)
def restore(agent_id: UUID) -> ResponseReturnValue:
    copy = backups.restore(
        actor(), agent_id, forms.chosen_id("marquee"), request.form.get("snapshot", "")
    )
    return done("", "genies.show", chat_id=copy.target_id)


def chosen_backups() -> list[str]:
    """The backups that a purge's or deletion's form showed, if its box is ticked."""
    return request.form.getlist("shown_backup") if "backups" in request.form else []
