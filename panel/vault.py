"""The Secret Vault, and the user's own platform API key. Both are write-only."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fleet.store import users as stored_users
from fleet.store import vault as stored
from fleet.store.db import transaction
from jobs.actions import users, vault
from panel.login import actor

pages = Blueprint("vault", __name__, url_prefix="/vault")


@pages.get("")
def index() -> str:
    with transaction() as db:
        has_key = bool(stored_users.platform_key(db, actor().user_id))
        entries, links = stored.every(db), stored.links(db)
    return render_template("vault.html", entries=entries, links=links, has_platform_key=has_key)


@pages.post("")
def put() -> ResponseReturnValue:
    linked = vault.put(actor(), request.form["name"], request.form["value"])
    return _back("Saved." + " Linked Genies get it once they are idle." * bool(linked))


@pages.post("/remove")
def remove() -> ResponseReturnValue:
    vault.remove(actor(), request.form["name"])
    return _back("Removed.")


@pages.post("/platform-key")
def platform_key() -> ResponseReturnValue:
    users.set_platform_key(actor(), actor().name, request.form["key"])
    return _back("Saved." if request.form["key"] else "Removed.")


def _back(message: str) -> ResponseReturnValue:
    flash(message, "notice")
    return redirect(url_for("vault.index"), 303)
