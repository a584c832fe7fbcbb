"""Add, change, run and remove routines."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, at
from fleet.routines import config as routine_config
from fleet.routines import forge
from fleet.routines.config import SETTINGS, RoutineConfig
from fleet.store import access, agents, chats, events, firings, marquees, revisions, routines, users
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.store.revisions import UNCHECKED, Seen
from fleet.store.routines import PLAIN, Routine
from fleet.store.tasks import Task
from fleet.support.validation import confirms
from jobs.actions import tasks as task_actions
from jobs.routines import firing as firing_steps
from jobs.rules import routines as routine_rules


@dataclass(frozen=True)
class Saved:
    routine: Routine
    secret: str = ""  # one that was made just now, and is not shown again
    notice: str = ""


def add(actor: Actor, fields: Mapping[str, Any], owner: str = "") -> Saved:
    with transaction() as db:
        return create(db, actor, fields, owner)


def create(db: Db, actor: Actor, fields: Mapping[str, Any], owner: str = "") -> Saved:
    actor = access.admit(db, actor)
    actor.require(Right.ROUTINE)
    config = routine_config.changed({}, fields)
    with at("agent"):
        agent = _agent(db, actor, agents.named(db, config.agent).id)
    values, secret = _columns(db, actor, config, None)
    owner_id = _owner(db, actor, agent, owner, _own_id(db, actor))
    routine = routines.create(db, agent_id=agent.id, owner_id=owner_id, **values)
    _check(db, actor, agent, routine)
    events.record(db, actor, "routine-added", routine.id, f"For {agent.name}.")
    routine_rules.set_timer(db, routine)
    return Saved(routine, secret, why_its_tasks_wait(db, routine))


def change(
    actor: Actor,
    routine_id: UUID,
    fields: Mapping[str, Any],
    owner: str = "",
    seen: Seen = UNCHECKED,
) -> Saved:
    with transaction() as db:
        return apply_change(db, actor, routine_id, fields, owner, seen)


def apply_change(
    db: Db,
    actor: Actor,
    routine_id: UUID,
    fields: Mapping[str, Any],
    owner: str = "",
    seen: Seen = UNCHECKED,
) -> Saved:
    actor, routine, agent = _enter(db, actor, routine_id)
    before = routine.config()
    after = routine_config.changed(before.model_dump(), fields)
    if after.agent.lower() != agent.name.lower():
        raise FleetError("A routine stays with its Agent. Remove it, and add another.", "agent")
    values, secret = _columns(db, actor, after, routine)
    saved = routines.change(db, routine, **values)
    changed = [name for name in SETTINGS if getattr(saved, name) != getattr(routine, name)]
    stored = {name: SETTINGS[name].shown(getattr(routine, name)) for name in changed}
    revisions.replace(db, actor, routine.id, seen, stored)
    only_pauses = changed == ["paused"] and saved.paused
    heir_id = _heir(db, actor, agent, routine, changed) if not only_pauses else routine.owner_id
    if (owner_id := _owner(db, actor, agent, owner, heir_id)) != routine.owner_id:
        saved = routines.change(db, saved, owner_id=owner_id)
        changed.append("owner")
    if not changed:
        return Saved(saved)
    if not only_pauses:
        _check(db, actor, agent, saved)
    events.record(db, actor, "routine-edited", routine.id, f"Changed: {', '.join(changed)}.")
    saved = _follow(db, saved, changed)
    notice = f"It acts as {saved.owner} now." if "owner" in changed else ""
    return Saved(saved, secret, notice)


def renew_secret(actor: Actor, routine_id: UUID) -> Saved:
    secret = routine_rules.new_secret()
    saved = change(actor, routine_id, {"secret": secret})
    return Saved(saved.routine, secret, saved.notice)


def run(actor: Actor, routine_id: UUID) -> Task:
    """Make a task of the routine now, as the actor. That also works while it is paused."""
    with transaction() as db:
        actor, routine, _ = _enter(db, actor, routine_id, Right.TASK)
        if routine.trigger == "forge":
            raise FleetError("This routine needs an issue. Give one its label, or mention it.")
        routine = firing_steps.settle(db, routine)
        if task := firings.open_task(db, routine.id, None):
            raise FleetError(f"Its task {task.short_id} is still open. Wait for it, or cancel it.")
        firing = firings.create(db, routine.id, uuid.uuid4().hex, f"Run by {actor.name}")
        handed = firing_steps.start(db, actor, routine, firing)
    return handed.enqueued().task


def remove(actor: Actor, routine_id: UUID, confirmation: str | None = None) -> None:
    """Remove a routine. The tasks that it has made stay, and go on."""
    with transaction() as db:
        actor, routine, _ = _enter(db, actor, routine_id)
        if confirmation is not None and not confirms(confirmation, routine.name):
            message = f"Nothing was removed. To confirm, type its name: {routine.name}"
            raise FleetError(message, "confirm")
        events.record(db, actor, "routine-removed", routine.id)
        routines.remove(db, routine)


def why_its_tasks_wait(db: Db, routine: Routine) -> str:
    its_own = chats.of_agent(db, routine.agent_id)
    if any(c.is_on_call for c in its_own if routine.marquee_id in (None, c.marquee_id)):
        return ""
    where = f" on {routine.marquee}" if routine.marquee else ""
    return (
        f"{routine.agent} does not run{where}, and a routine starts no Genie. Its task will wait."
    )


def _agent(db: Db, actor: Actor, agent_id: UUID, right: Right = Right.ROUTINE) -> Agent:
    agent = access.lock_for_change(db, actor, right, agent_id)
    access.check(db, actor, Right.TASK, agent)  # or a routine would be a way round a token's limits
    return agent


def _enter(
    db: Db, actor: Actor, routine_id: UUID, right: Right = Right.ROUTINE
) -> tuple[Actor, Routine, Agent]:
    actor = access.admit(db, actor)
    agent = _agent(db, actor, routines.get(db, routine_id).agent_id, right)
    return actor, routines.get(db, routine_id), agent


def _columns(
    db: Db, actor: Actor, config: RoutineConfig, old: Routine | None
) -> tuple[dict[str, Any], str]:
    """Return the config's columns, and the secret that had to be made for it, if one had."""
    values = {name: getattr(config, name) for name in PLAIN}
    with at("marquee"):
        values["marquee_id"] = marquees.named(db, config.marquee).id if config.marquee else None
    made = routine_rules.new_secret() if config.trigger != "schedule" and not config.secret else ""
    secret = config.secret or made
    if old is None or secret != old.secret:
        values["sealed_secret"] = keys.encrypt(secret) if secret else None
        values["secret_holder_id"] = actor.user_id if secret else None
    return values, made


def _check(db: Db, actor: Actor, agent: Agent, routine: Routine) -> None:
    if routine.trigger == "forge":
        with at("trigger"):
            forge.check(agent.config())
    task_actions.check_terms(db, actor, agent, firing_steps.terms_of(routine))
    if routine.marquee_id and not chats.find(db, agent.id, routine.marquee_id):
        raise FleetError(f"{agent.name} has never been started on {routine.marquee}.", "marquee")


def _heir(db: Db, actor: Actor, agent: Agent, routine: Routine, changed: list[str]) -> UUID | None:
    """Say whose a changed routine is. Only an admin can put words in another's mouth."""
    if not changed:
        return routine.owner_id
    is_harmless = set(changed) <= {"paused", "name"} or access.may(db, actor, Right.GRANT, agent)
    if is_harmless and routine_rules.has_access(db, routine.owner_id, agent):
        return routine.owner_id
    return _own_id(db, actor)


def _own_id(db: Db, actor: Actor) -> UUID | None:
    """Return the actor's user. geniectl on the control plane's machine is the first admin."""
    first_admin = users.first_admin(db)
    return actor.user_id or (first_admin.id if first_admin else None)


def _owner(db: Db, actor: Actor, agent: Agent, name: str, otherwise: UUID | None) -> UUID | None:
    with at("owner"):
        if not name.strip() or (owner := users.named(db, name)).id == otherwise:
            return otherwise
        if owner.id != actor.user_id:
            access.check(db, actor, Right.GRANT, agent)
        if not routine_rules.has_access(db, owner.id, agent):
            raise FleetError(f"{owner.name} may not hand {agent.name} a task.")
        return owner.id


def _follow(db: Db, routine: Routine, changed: list[str]) -> Routine:
    """Bring what depends on the changed settings up to date."""
    if "paused" in changed:
        routine = routines.change(db, routine, pause_reason="", failures=0)
    if {"paused", "trigger", "cron", "time_zone"}.intersection(changed):
        routine_rules.set_timer(db, routine)
    if "trigger" in changed:
        for firing in firings.in_state(db, routine.id, "checking", "waiting"):
            firings.drop(db, firing, "skipped", "The routine's trigger was changed.")
    return routine
