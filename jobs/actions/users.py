"""The first run, passwords and platform keys."""

import secrets

from fleet.errors import FleetError, NotFoundError
from fleet.settings import settings
from fleet.store import agents, chats, events, installation, transitions, users
from fleet.store.db import transaction
from fleet.store.events import Actor
from fleet.store.migrate import migrate
from fleet.validation import Input, Name, Token, plainly
from jobs import credentials

FIRST_USER = "admin"
SHORTEST_PASSWORD = 12


class _Login(Input):
    name: Name


class _PlatformKey(Input):
    key: Token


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


def set_platform_key(actor: Actor, name: str, key: str) -> None:
    """It keys fibe-mana and the `fibe` MCP server for every Agent that this user owns."""
    with plainly(), transaction() as db:
        key = _PlatformKey(key=key).key
        if (user := users.named(db, name)) is None:
            raise NotFoundError(f"There is no user named {name!r}.")
        if key == users.platform_key(db, user.id):
            return
        users.set_platform_key(db, user.id, key)
        events.record(db, actor, "platform-key-set", user.id, user.name)
        for agent in agents.owned_by(db, user.id):
            if agent.auth == "mana" and agent.status != "revoked":
                credentials.restate(db, agent.id)
            if agent.auth == "mana" or settings().fibe_mcp_url:
                for chat in chats.of_agent(db, agent.id):
                    transitions.stamp_drift(db, chat, actor, "Changed: platform API key.")
