"""Marquee pages."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError
from fleet.marquees import ssh
from fleet.marquees.config import SETTINGS
from fleet.store import chats, events, images, overview, runs
from fleet.store import leftovers as stored_leftovers
from fleet.store import marquees as stored
from fleet.store.db import transaction
from jobs.actions import availability, leftovers, marquees
from panel import setting_forms
from panel.login import actor, needs
from panel.replies import done

pages = Blueprint("marquees", __name__, url_prefix="/marquees")


@pages.get("")
@needs(Right.MONITOR)
def index() -> str:
    with transaction() as db:
        running = {host: count for host, status, count in chats.counts(db) if status == "running"}
        return render_template("marquees.html", marquees=stored.every(db), running=running)


@pages.get("/new")
def new() -> str:
    values = setting_forms.shown(SETTINGS, {})
    return render_template("marquee.html", declared=SETTINGS, values=values)


@pages.post("/new")
def add() -> ResponseReturnValue:
    try:
        return _back(marquees.add(actor(), _fields(())).id)
    except FleetError as error:
        flash(str(error), "problem")
        return new(), 400


@pages.get("/<uuid:marquee_id>")
@needs(Right.MONITOR)
def show(marquee_id: UUID) -> str:
    with transaction() as db:
        marquee = stored.get(db, marquee_id)
        return render_template(
            "marquee.html",
            marquee=marquee,
            declared=SETTINGS,
            values=setting_forms.shown(SETTINGS, dict(marquee.config())),
            fingerprint=marquee.host_key and ssh.fingerprint(marquee.host_key),
            offered=marquee.offered_host_key and ssh.fingerprint(marquee.offered_host_key),
            memory_warning=stored.memory_warning(db, marquee),
            registries=marquee.config().registries,
            images={image.provider: image for image in images.on_marquee(db, marquee_id)},
            providers=PROVIDERS.values(),
            genies=overview.every(db, marquee_id),
            leftovers=stored_leftovers.on_marquee(db, marquee_id),
            runs=runs.latest(db, marquee_id, 5),
            events=events.latest(db, marquee_id, 8),
        )


@pages.post("/<uuid:marquee_id>")
def change(marquee_id: UUID) -> ResponseReturnValue:
    try:
        marquees.change(actor(), marquee_id, _fields(_registries(marquee_id)))
    except FleetError as error:
        flash(str(error), "problem")
        return show(marquee_id), 400
    return done("Saved.", ".show", marquee_id=marquee_id)


@pages.post(
    "/<uuid:marquee_id>/<any(setup, images, check, trust, enable, disable, fund, unfund):action>"
)
def act(marquee_id: UUID, action: str) -> ResponseReturnValue:
    if action in ("setup", "images"):
        chosen = request.form.getlist("provider") or list(PROVIDERS)
        marquees.set_up_again(actor(), marquee_id, chosen if action == "images" else ())
    elif action == "check":
        marquees.request_checkup(actor(), marquee_id)
    elif action == "trust":
        marquees.trust_host_key(actor(), marquee_id, request.form["fingerprint"])
    elif action in ("enable", "disable"):
        availability.set_enabled(actor(), marquee_id, action == "enable")
    else:
        availability.set_funded(actor(), marquee_id, action == "fund")
    return _back(marquee_id)


@pages.post("/<uuid:marquee_id>/remove")
def remove(marquee_id: UUID) -> ResponseReturnValue:
    left = marquees.remove(actor(), marquee_id, request.form["confirm"])
    notice = " ".join(["The Marquee was removed. Its data is still on the host.", *left])
    return done(notice[:1500], ".index")  # it travels in a cookie


@pages.post("/<uuid:marquee_id>/leftovers/<uuid:leftover_id>/<any(stop, purge):action>")
def end_leftover(marquee_id: UUID, leftover_id: UUID, action: str) -> ResponseReturnValue:
    if action == "stop":
        leftovers.stop(actor(), leftover_id)
    else:
        leftovers.purge(actor(), leftover_id, request.form["confirm"])
    return _back(marquee_id)


def _fields(registries: Sequence[Registry]) -> dict[str, Any]:
    form = request.form
    fields = setting_forms.submitted(SETTINGS)
    login = {name: form.get(f"registry_{name}", "") for name in Registry.model_fields}
    dropped = [*form.getlist("remove_registry"), login["host"].strip()]
    kept = [each for each in registries if each.host not in dropped]
    return fields | {"registries": [*kept, login] if any(login.values()) else kept}


def _registries(marquee_id: UUID) -> Sequence[Registry]:
    with transaction() as db:
        return stored.get(db, marquee_id).config().registries


def _back(marquee_id: UUID) -> ResponseReturnValue:
    return done("", ".show", marquee_id=marquee_id)
