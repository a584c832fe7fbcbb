"""Open a Genie, and say who else may."""

from collections.abc import Mapping, Sequence
from typing import Literal
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import BusyError, FleetError, at
from fleet.genies import client as genie_client
from fleet.store import access, agents, events, overview, revisions, sessions, tokens, users
from fleet.store.db import Db, transaction
from fleet.store.overview import Genie
from fleet.store.revisions import UNCHECKED, Seen
from jobs.actions import chats
from jobs.actions.agents import write_token
from jobs.rules import credentials, withdrawals
from jobs.rules import routines as routine_rules

Purpose = Literal["shell", "exec", "copy-in", "copy-out", "forward", "ssh"]


def share(
    actor: Actor,
    agent_id: UUID,
    teammates: Sequence[str] | None,
    owner: str | None = None,
    seen: Seen = UNCHECKED,
) -> str:
    with transaction() as db:
        return apply_sharing(db, actor, agent_id, teammates, owner, seen)


def change_team(
    actor: Actor, agent_id: UUID, joining: Mapping[str, bool], owner: str | None, seen: Seen
) -> str:
    """Add or remove these teammates. Whoever is not named keeps or lacks access as before."""
    with transaction() as db:
        access.hold(db, exclusively=True)
        access.check(db, actor, Right.SHARE, agents.get(db, agent_id))
        team = dict.fromkeys((user.name for user in access.teammates(db, agent_id)), True)
        names = [name for name, stays in (team | dict(joining)).items() if stays]
        # Single names merge with any other change of the team, so only the owner can conflict.
        merging = Seen(seen.version, {**seen.fields, "teammates": revisions.version(db, agent_id)})
        return apply_sharing(db, actor, agent_id, names, owner, merging)


def apply_sharing(
    db: Db,
    actor: Actor,
    agent_id: UUID,
    teammates: Sequence[str] | None,
    owner: str | None,
    seen: Seen = UNCHECKED,
) -> str:
    """Set the teammates and the owner, and return a notice. None leaves that part as it is."""
    access.hold(db, exclusively=True)
    agent = agents.get(db, agent_id, "FOR UPDATE")
    before = access.teammates(db, agent_id)
    if teammates is not None:
        team = [users.named(db, name) for name in teammates]
        if set(team) != set(before):
            access.check(db, actor, Right.SHARE, agent)
            revisions.replace(db, actor, agent_id, seen, {"teammates": _names(before)})
            access.set_teammates(db, agent_id, {user.id for user in team})
            events.record(db, actor, "shared", agent_id, f"Teammates: {_names(team)}.")
    with at("owner"):
        heir = users.named(db, owner) if owner else None
    if heir and heir.id != agent.owner_id:
        with at("owner"):
            access.check(db, actor, Right.GRANT, agent)  # it gets its new owner's platform key
        former = users.get(db, agent.owner_id).name if agent.owner_id else ""
        revisions.replace(db, actor, agent_id, seen, {"owner": former})
        had_key = bool(users.platform_key(db, agent.owner_id))
        credentials.follow_platform_key(db, actor, agents.set_owner(db, agent_id, heir.id), had_key)
        events.record(db, actor, "shared", agent_id, f"Owner: {heir.name}.")
    return follow_lost_access(db, actor)


def _names(team: Sequence[users.User]) -> str:
    return ", ".join(user.name for user in team) or "none"


def follow_lost_access(db: Db, actor: Actor) -> str:
    """Undo what people without access still hold. Return a notice of what that has cost."""
    # Whoever has opened or edited a Genie could read its password, so a sign-out is not enough.
    exposed = access.take_exposed_by_users(db) | access.exposed_by_tokens(db)
    withdrawals.replace_passwords(db, actor, exposed)
    return f"{drop_lapsed_links(db, actor)} {routine_rules.follow_lost_access(db, actor)}".strip()


def drop_lapsed_links(db: Db, actor: Actor) -> str:
    """Unlink the vault entries of people who have lost access, and return a notice if any were."""
    dropped = []
    for agent_id, field in access.lapsed_links(db):
        write_token(db, actor, agent_id, field, "")
        dropped.append(f"{field} of {agents.get(db, agent_id).name}")
    return f"Unlinked, as their owner has no access now: {', '.join(dropped)}." if dropped else ""


def ticket(actor: Actor, chat_id: UUID, origin: str) -> str:
    password = _visit(actor, chat_id, "opened").chat.password
    return genie_client.ticket(password, origin, str(actor.session_id or ""))


def reveal_password(actor: Actor, chat_id: UUID) -> str:
    return _visit(actor, chat_id, "password-shown").chat.password


def enter(actor: Actor, chat_id: UUID, purpose: Purpose) -> Genie:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.OPEN, genie.agent)
    if chats.wake(actor, chat_id).status == "pending" and genie.chat.status != "pending":
        raise BusyError(f"{genie.agent.name} is waking. Try again in a few seconds.")
    if genie.chat.status == "stopped":
        raise FleetError(f"{genie.agent.name} is stopped on {genie.marquee.name}. Start it first.")
    return _visit(actor, chat_id, purpose)


def _visit(actor: Actor, chat_id: UUID, purpose: str) -> Genie:
    with transaction() as db:
        actor = access.admit(db, actor)
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.OPEN, genie.agent)
        if actor.user_id:
            access.note_visit(db, chat_id, actor.user_id)
        # Each load of its page opens a Genie again, and only a session's first time is news.
        again = actor.session_id and sessions.note_opened(db, chat_id, actor.session_id)
        if actor.token_id:
            access.note_password_read(db, chat_id, tokens.lock(db, actor.token_id).id)
        if not again:
            events.record(db, actor, purpose, chat_id)
    return genie
