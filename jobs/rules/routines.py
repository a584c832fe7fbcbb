"""A routine's lock, its timer, whom it acts as, and when it pauses itself."""

import dataclasses
import secrets
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.errors import NotFoundError
from fleet.routines import cron
from fleet.store import access, agents, events, revisions, routines, timers, users
from fleet.store.agents import Agent
from fleet.store.db import Db
from fleet.store.events import JOB
from fleet.store.routines import Routine

FAILURES_TO_PAUSE = 3
NO_ACCESS = "Its owner has lost access to its Agent. Whoever resumes it becomes its owner."
SECRET_KNOWN = (
    "Someone who knew its secret has lost access to its Agent, so the secret was withdrawn. "
    "Make a new one, give that to the sender, and resume it."
)


def lock(db: Db, routine_id: UUID) -> tuple[Routine, Agent]:
    """Take the locks that a task takes, and read the routine under them."""
    access.hold(db, exclusively=False)
    agent = agents.get(db, routines.get(db, routine_id).agent_id, "FOR UPDATE")
    return routines.get(db, routine_id), agent


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def set_timer(db: Db, routine: Routine) -> None:
    """Set the timer to the first time after now, so that any missed times are passed over."""
    is_on = routine.trigger == "schedule" and not routine.paused
    times = cron.times_after(routine.cron, routine.time_zone, timers.now(db)) if is_on else []
    timers.put(db, "routine", routine.id, next(iter(times), None))


def has_access(db: Db, user_id: UUID | None, agent: Agent) -> bool:
    try:
        return bool(user_id and access.may(db, users.get(db, user_id).actor, Right.TASK, agent))
    except NotFoundError:
        return False


def actor_of(db: Db, routine: Routine) -> Actor:
    """Return the routine's owner, under a name that says which routine acts."""
    assert routine.owner_id
    owner = users.get(db, routine.owner_id).actor
    return dataclasses.replace(owner, name=f"{owner.name} (routine {routine.name})")


def pause(db: Db, actor: Actor, routine: Routine, reason: str) -> Routine:
    """Pause it for a reason that needs a person. Playguard opens an incident for that."""
    events.record(db, actor, "routine-paused", routine.id, reason)
    revisions.note(db, actor, routine.id, ["paused"])
    routine = routines.change(db, routine, paused=True, pause_reason=reason)
    set_timer(db, routine)
    return routine


def count(db: Db, routine: Routine, has_failed: bool) -> Routine:
    routine = routines.change(db, routine, failures=routine.failures + 1 if has_failed else 0)
    if routine.failures >= FAILURES_TO_PAUSE and not routine.paused:
        return pause(db, JOB, routine, f"It has failed {routine.failures} times in a row.")
    return routine


def follow_lost_access(db: Db, actor: Actor) -> str:
    """Pause the routines of people who have lost access, and return a notice if there were any."""
    paused = []
    for routine_id in access.lapsed_routines(db, "secret_holder_id"):
        withdrawn = {"sealed_secret": keys.encrypt(new_secret()), "secret_holder_id": None}
        routine = routines.change(db, routines.get(db, routine_id), **withdrawn)
        paused.append(pause(db, actor, routine, SECRET_KNOWN))
    for routine_id in access.lapsed_routines(db, "owner_id"):
        if not (routine := routines.get(db, routine_id)).paused:
            paused.append(pause(db, actor, routine, NO_ACCESS))
    names = ", ".join(sorted(each.name for each in paused))
    return names and f"These routines are paused: {names}."
