"""The tick's part: fire the routines that are due, make their tasks, and note how those end."""

import contextlib
import logging
from uuid import UUID

import psycopg

from fleet.access.policy import Actor
from fleet.errors import FleetError, NotFoundError
from fleet.routines import forge, texts
from fleet.routines.forge_events import Event
from fleet.store import firings, tasks, timers, transcripts, turns
from fleet.store.agents import Agent
from fleet.store.db import DATABASE_AWAY, Db, database_identity, transaction
from fleet.store.events import JOB
from fleet.store.firings import Firing
from fleet.store.routines import Routine
from fleet.store.tasks import Task
from fleet.store.transcripts import Result
from jobs.actions import tasks as task_actions
from jobs.actions.tasks import Handed
from jobs.rules import routines as routine_rules

RESTORED = "The database was restored, so it may have run already."

log = logging.getLogger(__name__)


def tick() -> None:
    with transaction() as db:
        due = [each.subject_id for each in timers.due(db) if each.kind == "routine"]
        routine_ids = dict.fromkeys([*due, *firings.routines_to_advance(db)])
    for routine_id in routine_ids:
        try:
            advance(routine_id)
        except DATABASE_AWAY:
            raise
        except Exception:
            log.exception("A routine failed, and will be tried again. The others go on")


def advance(routine_id: UUID) -> None:
    handed = []
    with contextlib.suppress(psycopg.errors.LockNotAvailable), transaction() as db:
        # All other work waits for the tick, so it leaves what is locked to the next one.
        db.execute("SET LOCAL lock_timeout = '1s'")
        try:
            routine, agent = routine_rules.lock(db, routine_id)
        except NotFoundError:
            timers.put(db, "routine", routine_id, None)
            return
        routine = settle(db, routine)
        for timer in timers.due(db, routine_id):
            routine_rules.set_timer(db, routine)
            key = timer.due_at.isoformat()
            if not firings.with_key(db, routine_id, key):  # as when the clock was set back
                admit(db, routine, firings.create(db, routine_id, key, "Its schedule"))
        handed = start_those_that_wait(db, routine, agent)
    for each in handed:
        each.enqueued()


def admit(db: Db, routine: Routine, firing: Firing) -> Firing:
    """Skip a new firing for which there is no room. Any other waits for its turn."""
    event = firing.on_the_forge
    others = firings.in_state(db, routine.id, "waiting")
    is_behind = any(each.id != firing.id and each.issue == firing.issue for each in others)
    task = firings.open_task(db, routine.id, firing.issue)
    queues = event.kind == "mention" if event else routine.overlap == "queue"
    if routine.paused:
        why = "The routine was paused."
    elif task and not queues:
        why = f"The task {task.short_id} was still open."
    elif is_behind and (routine.trigger == "schedule" or not queues):
        why = "An earlier one was still waiting."  # and would be told the same
    else:
        return firings.change(db, firing, state="waiting", detail="", attempts=0)
    return firings.drop(db, firing, "skipped", why)


def start_those_that_wait(db: Db, routine: Routine, agent: Agent) -> list[Handed]:
    handed, here = [], database_identity(db)
    for firing in firings.in_state(db, routine.id, "waiting"):
        if not (routine.paused or routine_rules.has_access(db, routine.owner_id, agent)):
            routine = routine_rules.pause(db, JOB, routine, routine_rules.NO_ACCESS)
        if routine.paused:
            break
        event = firing.on_the_forge
        is_misplaced = event and event.repository != forge.repository_of(agent.config()).lower()
        if is_misplaced or firing.requested_in != here:
            firings.drop(db, firing, "skipped", forge.MOVED if is_misplaced else RESTORED)
            continue
        earlier = _task_to_continue(db, routine, event)
        is_busy = earlier and (
            earlier.is_open or earlier.chore or firings.any_started(db, earlier.id)
        )
        if is_busy or firings.open_task(db, routine.id, firing.issue):
            continue
        try:
            with db.transaction():
                handed.append(
                    start(db, routine_rules.actor_of(db, routine), routine, firing, earlier)
                )
        except FleetError as refusal:
            firings.drop(db, firing, "refused", str(refusal))
            routine = routine_rules.count(db, routine, has_failed=True)
    return handed


def start(
    db: Db, actor: Actor, routine: Routine, firing: Firing, earlier: Task | None = None
) -> Handed:
    """Make the firing's task or turn. It starts no Genie, so it never undoes a Stop."""
    event = firing.on_the_forge
    said = task_actions.message(
        text=texts.prompt(routine.prompt, event, bool(earlier)) if event else routine.prompt,
        title=texts.title(event) if event else "",
        payload=firing.payload,
        marquee_id=None if earlier else routine.marquee_id,
    )
    if earlier:
        tasks.change(db, tasks.get(db, earlier.id, lock=True), wants_pull_request=True)
        handed = task_actions.apply_reply(db, actor, earlier.id, said)
    else:
        given = terms_of(routine, firing.base)
        handed = task_actions.apply_run(db, actor, routine.agent_id, said, given)
    made = {"task_id": handed.task.id, "turn": handed.task.turn}
    firings.change(db, firing, state="started", sealed_payload=None, **made)
    return handed


def terms_of(routine: Routine, base: str = "") -> task_actions.Terms:
    return task_actions.terms(
        approval=routine.approval,
        base=base or routine.base,
        pull_request=routine.pull_request or routine.trigger == "forge",
        budget_usd=routine.budget_usd,
    )


def settle(db: Db, routine: Routine) -> Routine:
    """Count the turns that have ended, and owe the forge a comment for each that it asked for."""
    for firing in firings.that_are_over(db, routine.id):
        if firing.task_id is None:  # it was purged
            firings.change(db, firing, state="ended")
            continue
        task = tasks.get(db, firing.task_id, lock=True)
        state = turns.state_of(db, task.id, firing.turn)
        result = transcripts.result(db, task.id) if task.turn == firing.turn else Result()
        comment = texts.comment(firing.id, task, state, result) if firing.event else ""
        firings.change(db, firing, state="ended", comment=comment)
        # What a person has cancelled or stopped says nothing about the routine.
        if state in ("done", "failed"):
            is_unpublished = bool(task.changed_files and task.problem)
            routine = routine_rules.count(db, routine, state == "failed" or is_unpublished)
    return routine


def _task_to_continue(db: Db, routine: Routine, event: Event | None) -> Task | None:
    if not (event and event.kind == "mention"):
        return None
    its_own = event.is_pull and tasks.with_pull_request(
        db, routine.agent_id, event.repository, event.issue
    )
    task = its_own or firings.last_task_on(db, routine.id, event)
    return None if task is None or task.is_discarded or task.chore == "discard" else task
