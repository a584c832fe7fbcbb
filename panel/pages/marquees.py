"""Marquee pages."""

from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.errors import at
from fleet.marquees import ssh
from fleet.marquees.config import SECRETS, SETTINGS
from fleet.store import chats, events, images, overview, revisions, runs
from fleet.store import leftovers as stored_leftovers
from fleet.store import marquees as stored
from fleet.store.db import snapshot, transaction
from fleet.support.validation import plainly
from jobs.actions import availability, leftovers, marquees
from panel import forms
from panel.login import actor, needs
from panel.replies import done

pages = Blueprint("marquees", __name__, url_prefix="/marquees")


@pages.get("")
@needs(Right.MONITOR)
def index() -> str:
    with transaction() as db:
        counts = chats.conditions(db)
        return render_template("marquees.html", marquees=stored.every(db), counts=counts)


@pages.get("/new")
def new() -> str:
    values = forms.shown_settings(SETTINGS, {})
    return render_template("marquee.html", declared=SETTINGS, values=values, secrets_set=())


@pages.post("/new")
def add() -> ResponseReturnValue:
    registries = [registry] if (registry := _registry()) else []
    fields = forms.changed_settings(SETTINGS) | {"registries": registries}
    return _back(marquees.add(actor(), fields).id)


@pages.get("/<uuid:marquee_id>")
@needs(Right.MONITOR)
def show(marquee_id: UUID) -> str:
    with snapshot() as db:
        marquee = stored.get(db, marquee_id)
        config = marquee.config()
        return render_template(
            "marquee.html",
            marquee=marquee,
            declared=SETTINGS,
            version=revisions.version(db, marquee_id),
            values=forms.shown_settings(SETTINGS, dict(config)),
            secrets_set=[name for name in SECRETS if getattr(config, name)],
            fingerprint=marquee.host_key and ssh.fingerprint(marquee.host_key),
            offered=marquee.offered_host_key and ssh.fingerprint(marquee.offered_host_key),
            memory_warning=stored.memory_warning(db, marquee),
            registries=config.registries,
            images={image.provider: image for image in images.on_marquee(db, marquee_id)},
            providers=PROVIDERS.values(),
            genies=overview.every(db, marquee_id),
            leftovers=stored_leftovers.on_marquee(db, marquee_id),
            runs=runs.latest(db, marquee_id, 5),
            events=events.latest(db, marquee_id, 8),
        )


@pages.post("/<uuid:marquee_id>")
def change(marquee_id: UUID) -> ResponseReturnValue:
    fields, removed = forms.changed_settings(SETTINGS), request.form.getlist("remove_registry")
    marquee = marquees.change(actor(), marquee_id, fields, _registry(), removed, forms.seen())
    notice = "Saved. Its setup now tries that out." if marquee.setup == "pending" else "Saved."
    return done(notice, ".show", marquee_id=marquee_id)


@pages.post("/<uuid:marquee_id>/give-up-image")
def give_up_image(marquee_id: UUID) -> ResponseReturnValue:
    marquees.give_up_image(actor(), marquee_id, request.form["provider"])
    return _back(marquee_id)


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
    return done(notice, ".index")


@pages.post("/<uuid:marquee_id>/leftovers/<uuid:leftover_id>/<any(stop, purge):action>")
def end_leftover(marquee_id: UUID, leftover_id: UUID, action: str) -> ResponseReturnValue:
    if action == "stop":
        leftovers.stop(actor(), leftover_id)
    else:
        leftovers.purge(actor(), leftover_id, request.form["confirm"])
    return _back(marquee_id)


def _registry() -> Registry | None:
    login = {name: request.form.get(f"registry_{name}", "") for name in Registry.model_fields}
    with at("registries"), plainly():
        return Registry(**login) if any(login.values()) else None


def _back(marquee_id: UUID) -> ResponseReturnValue:
    return done("", ".show", marquee_id=marquee_id)
