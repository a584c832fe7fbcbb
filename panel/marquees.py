"""Marquee pages."""

from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fleet import ssh
from fleet.errors import FleetError
from fleet.marquee_config import MarqueeConfig
from fleet.store import events, runs
from fleet.store import marquees as stored
from fleet.store.db import transaction
from jobs.actions import marquees
from panel.login import actor

pages = Blueprint("marquees", __name__, url_prefix="/marquees")
_FIELDS = set(MarqueeConfig.model_fields) - {"registries"}


@pages.get("/new")
def new() -> str:
    values = {"ssh_port": 22, "https_port": 443} | request.form.to_dict()
    return render_template("marquee.html", values=values)


@pages.post("/new")
def add() -> ResponseReturnValue:
    try:
        return _back(marquees.add(actor(), _fields()).id)
    except FleetError as error:
        flash(str(error), "problem")
        return new(), 400


@pages.get("/<uuid:marquee_id>")
def show(marquee_id: UUID) -> str:
    with transaction() as db:
        marquee = stored.get(db, marquee_id)
        return render_template(
            "marquee.html",
            marquee=marquee,
            values=vars(marquee) | request.form.to_dict(),
            fingerprint=marquee.host_key and ssh.fingerprint(marquee.host_key),
            runs=runs.latest(db, marquee_id, 5),
            events=events.latest(db, marquee_id),
        )


@pages.post("/<uuid:marquee_id>")
def change(marquee_id: UUID) -> ResponseReturnValue:
    try:
        marquees.change(actor(), marquee_id, _fields())
    except FleetError as error:
        flash(str(error), "problem")
        return show(marquee_id), 400
    flash("Saved.", "notice")
    return _back(marquee_id)


@pages.post("/<uuid:marquee_id>/<any(setup, enable, disable, fund, unfund):action>")
def act(marquee_id: UUID, action: str) -> ResponseReturnValue:
    if action == "setup":
        marquees.set_up_again(actor(), marquee_id)
    elif action in ("enable", "disable"):
        marquees.set_enabled(actor(), marquee_id, action == "enable")
    else:
        marquees.set_funded(actor(), marquee_id, action == "fund")
    return _back(marquee_id)


def _fields() -> dict[str, str]:
    fields = {name: request.form[name] for name in _FIELDS if name in request.form}
    if not fields.get("ssh_key", "").strip():
        fields.pop("ssh_key", None)  # the form never shows the key, so empty means "as it is"
    return fields


def _back(marquee_id: UUID) -> ResponseReturnValue:
    return redirect(url_for("marquees.show", marquee_id=marquee_id), 303)
