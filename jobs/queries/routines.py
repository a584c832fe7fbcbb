"""Read routines. Everyone may see when one runs, and only its Agent's team what it says."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.routines import cron
from fleet.store import access, agents, firings, routines, tasks, timers
from fleet.store.db import Db
from fleet.store.firings import Firing
from fleet.store.routines import Routine

TIMES_SHOWN = 3


@dataclass(frozen=True)
class Seen:
    """A routine, and what one actor may do with it."""

    routine: Routine
    may_read: bool
    may_change: bool
    next_times: list[datetime]

    @property
    def when(self) -> str:
        routine = self.routine
        if routine.trigger == "schedule":
            return f"{cron.in_words(routine.cron)}, {routine.time_zone}"
        words = [routine.label and f"the label {routine.label}", routine.mention]
        forge = f"On {' or '.join(filter(None, words))}"
        return forge if routine.trigger == "forge" else "On a signed POST"


@dataclass(frozen=True)
class Fired:
    """A firing, with the state of its turn if it has one."""

    at: datetime
    cause: str
    state: str
    detail: str
    task: UUID | None
    title: str


def listing(db: Db, actor: Actor, agent_id: UUID | None = None) -> list[Seen]:
    found = [each for each in routines.every(db) if agent_id in (None, each.agent_id)]
    return _seen(db, actor, [each for each in found if actor.scope.has_agent(each.agent_id)])


def show(db: Db, actor: Actor, routine_id: UUID) -> Seen:
    routine = routines.get(db, routine_id)
    actor.require(Right.SEE, agents.get(db, routine.agent_id))
    return _seen(db, actor, [routine])[0]


def history(db: Db, actor: Actor, routine: Routine, skip: int, count: int) -> list[Fired]:
    may_read = access.may(db, actor, Right.TASK, agents.get(db, routine.agent_id))
    return [_fired(db, each, may_read) for each in firings.latest(db, routine.id, skip, count)]


def _fired(db: Db, firing: Firing, may_read: bool) -> Fired:
    task = tasks.get(db, firing.task_id) if firing.task_id else None
    is_gone = firing.turn and not task
    detail = firing.detail or ("Its task is no longer kept." if is_gone else "")
    if firing.state == "waiting":
        detail = "It waits for an earlier task to end, or for the routine to be resumed."
    elif task and task.turn == firing.turn:
        detail = detail or task.detail or (task.problem if task.changed_files else "")
    # A task's `waiting` means that it needs a person.
    state = task.state if task else firing.state.replace("waiting", "queued")
    if not may_read:
        return Fired(firing.created_at, "", state, "", firing.task_id, "")
    title = task.title if task else ""
    return Fired(firing.created_at, firing.cause, state, detail, firing.task_id, title)


def _seen(db: Db, actor: Actor, listed: list[Routine]) -> list[Seen]:
    theirs = agents.with_ids(db, [each.agent_id for each in listed])
    readable = access.permitted(db, actor, Right.INSPECT, theirs)
    changeable = access.permitted(db, actor, Right.ROUTINE, theirs)
    return [
        Seen(each, each.agent_id in readable, each.agent_id in changeable, _next_times(db, each))
        for each in listed
    ]


def _next_times(db: Db, routine: Routine) -> list[datetime]:
    if (first := timers.due_at(db, routine.id)) is None:
        return []
    after = max(first, timers.now(db))
    return [first, *cron.times_after(routine.cron, routine.time_zone, after, TIMES_SHOWN - 1)]
