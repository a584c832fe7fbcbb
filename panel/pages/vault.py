"""The Secret Vault, which is write-only."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.store import revisions
from fleet.store import vault as stored
from fleet.store.db import snapshot
from jobs.actions import vault
from panel import forms
from panel.login import actor, needs
from panel.replies import done

pages = Blueprint("vault", __name__, url_prefix="/vault")


@pages.get("")
@needs(Right.VAULT)
def index() -> str:
    with snapshot() as db:
        entries = [each for each in stored.every(db) if each.is_open_to(actor())]
        version = revisions.version(db, *(each.id for each in stored.every(db)))
        return render_template(
            "vault.html", entries=entries, links=stored.links(db), version=version
        )


@pages.post("")
@needs(Right.VAULT)
def put() -> ResponseReturnValue:
    form = request.form
    shared = form["shared"] == "true" if form.get("shared") else None
    linked = vault.put(actor(), form["name"], form["value"], shared, forms.seen())
    notice = "Saved. Linked Genies get it once they are idle." if linked else "Saved."
    return done(notice, ".index")


@pages.post("/remove")
@needs(Right.VAULT)
def remove() -> ResponseReturnValue:
    vault.remove(actor(), request.form["name"], forms.seen())
    return done("Removed.", ".index")
