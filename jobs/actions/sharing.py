"""Open a Genie, and say who else may."""

import dataclasses
import secrets
from collections.abc import Sequence
from uuid import UUID

from fleet import genie_api, keys
from fleet.errors import FleetError
from fleet.roles import Actor, lesser
from fleet.store import access, agents, chats, events, overview, transitions, users
from fleet.store.db import Db, transaction
from fleet.store.overview import Genie
from jobs import credentials, waiting_rooms


def share(
    actor: Actor, agent_id: UUID, teammates: Sequence[str] | None, owner: str | None = None
) -> None:
    with transaction() as db:
        apply_sharing(db, actor, agent_id, teammates, owner)


def apply_sharing(
    db: Db, actor: Actor, agent_id: UUID, teammates: Sequence[str] | None, owner: str | None
) -> None:
    """None leaves that part as it is."""
    access.hold(db, exclusively=True)
    agent = agents.get(db, agent_id, "FOR UPDATE")
    before = {user.id for user in access.teammates(db, agent_id)}
    if teammates is not None:
        team = [users.named(db, name) for name in teammates]
        if {user.id for user in team} != before:
            access.check_ownership(actor, agent)
            access.set_teammates(db, agent_id, {user.id for user in team})
            names = ", ".join(user.name for user in team) or "none"
            events.record(db, actor, "shared", agent_id, f"Teammates: {names}.")
    if owner and (heir := users.named(db, owner)).id != agent.owner_id:
        actor.require("admin")  # the Agent gets its new owner's platform key
        credentials.follow_platform_key(db, actor, agents.set_owner(db, agent_id, heir.id))
        events.record(db, actor, "shared", agent_id, f"Owner: {heir.name}.")
    evict_trespassers(db, actor)


def evict_trespassers(db: Db, actor: Actor) -> None:
    """Whoever has been in a Genie could read its password, so ending a session is not enough."""
    for chat_id in access.take_trespassed(db):
        sealed = keys.encrypt(secrets.token_urlsafe(24))
        transitions.evict(db, chats.get(db, chat_id), actor, sealed)


def ticket(actor: Actor, chat_id: UUID, origin: str) -> str:
    return genie_api.ticket(_visit(actor, chat_id, "opened").chat.password, origin)


def reveal_password(actor: Actor, chat_id: UUID) -> str:
    return _visit(actor, chat_id, "password-shown").chat.password


def ask(actor: Actor, chat_id: UUID, text: str) -> str:
    with waiting_rooms.ASKS.place(chat_id):
        genie = enter(actor, chat_id, "asked")
        left = waiting_rooms.caller_has_left.get()
        return genie_api.ask(genie.endpoint, genie.chat.password, text, left)


def enter(actor: Actor, chat_id: UUID, purpose: str) -> Genie:
    genie = _visit(actor, chat_id, purpose)
    if genie.chat.status == "stopped":
        raise FleetError(f"{genie.agent.name} is stopped on {genie.marquee.name}. Start it first.")
    return genie


def _visit(actor: Actor, chat_id: UUID, purpose: str) -> Genie:
    with transaction() as db:
        access.hold(db, exclusively=False)
        genie = overview.get(db, chat_id)
        if actor.user_id:
            access.note_visit(db, chat_id, actor.user_id)
            # The role may have been lowered since this request began.
            role = lesser(actor.role, users.get(db, actor.user_id).role)
            actor = dataclasses.replace(actor, role=role)
        access.check_use(db, actor, genie.agent)
        events.record(db, actor, purpose, chat_id)
    return genie
