"""The first run, and passwords."""

import secrets

from fleet.errors import FleetError
from fleet.store import events, installation, users
from fleet.store.db import transaction
from fleet.store.events import Actor
from fleet.store.migrate import migrate
from fleet.validation import Input, Name, plainly

FIRST_USER = "admin"
SHORTEST_PASSWORD = 12


class _Login(Input):
    name: Name


def prepare_installation() -> str | None:
    """Migrate, and on the first run make the keys and a user. Returns that user's password."""
    with transaction() as db:
        migrate(db)
        installation.ensure(db)
        if users.first(db):
            return None
        password = secrets.token_urlsafe(15)
        users.set_password(db, FIRST_USER, password)
        return password


def set_password(actor: Actor, name: str, password: str) -> None:
    """Creates the user if there is none of that name."""
    if len(password) < SHORTEST_PASSWORD:
        raise FleetError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    with plainly(), transaction() as db:
        user = users.set_password(db, _Login(name=name).name, password)
        events.record(db, actor, "password-set", user.id, user.name)
