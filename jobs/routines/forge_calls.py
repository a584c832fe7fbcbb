"""The job that talks to a routine's forge: it checks who sent an event, and posts the results."""

import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

from fleet.deploy.failures import backoff_seconds
from fleet.errors import FleetError, NotFoundError
from fleet.routines.forge import Forge
from fleet.routines.forge_events import Event
from fleet.store import agents, firings, overview, routines
from fleet.store.db import Db, transaction
from fleet.store.firings import Firing
from fleet.store.routines import Routine
from jobs.queue import lock
from jobs.routines import firing as firing_steps
from jobs.rules import routines as routine_rules

MOST_ATTEMPTS = 20  # a little over an hour, with the default waits
# So that two programs that answer each other come to an end.
MOST_TURNS_A_DAY = 50


@dataclass(frozen=True)
class _Verdict:
    key: str
    event: Event
    objection: str = ""  # why it may make no task
    base: str = ""  # the branch of the pull request that it is on


def call(routine_id: str) -> None:
    with lock.held(f"forge:{routine_id}") as held, contextlib.suppress(NotFoundError):
        with transaction() as db:
            due = firings.due_at_the_forge(db, UUID(routine_id)) if held else []
        for firing in due:
            if not held or held.lost or not _attempt(firing):
                return


def _attempt(firing: Firing) -> bool:
    """Make the firing's call, record what came of it, and return whether the forge answered."""
    with transaction() as db:
        routine = routines.get(db, firing.routine_id)
        agent = agents.get(db, routine.agent_id)
        hosts = [genie.marquee for genie in overview.of_agent(db, agent.id)]
    verdict, problem, event = None, None, firing.on_the_forge
    assert event
    try:
        private_allow = [each for host in hosts for each in host.private_allow]
        forge = Forge(agent.config(), event.repository, private_allow)
        if firing.comment:
            forge.comment_once(event.issue, firing.comment, firing.created_at)
        else:
            verdict = _check(forge, routine, firing.key, event)
    except (FleetError, OSError) as error:
        problem = error
    with transaction() as db:
        routine, _ = routine_rules.lock(db, firing.routine_id)
        if firings.find(db, firing.id) != firing:
            return True
        if problem:
            _record_failure(db, routine, firing, problem)
        elif firing.comment:
            firings.change(db, firing, comment="", detail="")
        else:
            _record_verdict(db, routine, firing, verdict)
    firing_steps.advance(firing.routine_id)
    return not isinstance(problem, OSError)


def _check(forge: Forge, routine: Routine, key: str, event: Event) -> _Verdict | None:
    """Ask the forge about the event. None means that it was about another label."""
    if event.labels_changed_at:
        if not (found := forge.labelling(event.issue, routine.label, event.labels_changed_at)):
            return None
        key, sender = f"label {found[0]}", found[1]
        event = event.model_copy(update={"sender": sender, "labels_changed_at": None})
    if not forge.may_write(event.sender):
        return _Verdict(key, event, f"{event.sender} has no write access to the repository.")
    if forge.may_be_the_genie(event.sender):
        why = f"The Genie can write as {event.sender} too, so this may be its own."
        return _Verdict(key, event, f"{why} Give the Agent the tokens of an account of its own.")
    return _Verdict(key, event, base=forge.branch_of(event.issue) if event.is_pull else "")


def _record_verdict(db: Db, routine: Routine, firing: Firing, verdict: _Verdict | None) -> None:
    if verdict is None:
        firings.remove(db, firing)
    elif known := firings.identify(db, firing, verdict.key, verdict.event):
        if verdict.objection:
            firings.drop(db, known, "refused", verdict.objection)
        else:
            _let_it_wait(db, routine, firings.change(db, known, base=verdict.base))


def _record_failure(db: Db, routine: Routine, firing: Firing, problem: Exception) -> None:
    if isinstance(problem, OSError) and firing.attempts + 1 < MOST_ATTEMPTS:
        later = datetime.now(UTC) + timedelta(seconds=backoff_seconds(firing.attempts))
        detail = f"{problem} It is tried again."
        firings.change(db, firing, attempts=firing.attempts + 1, next_try_at=later, detail=detail)
        return
    if firing.comment:
        firings.change(db, firing, comment="", detail=f"Its comment was not posted. {problem}")
    else:
        firings.drop(db, firing, "refused", str(problem))
    routine_rules.count(db, routine, has_failed=True)


def _let_it_wait(db: Db, routine: Routine, firing: Firing) -> None:
    assert firing.issue
    if firings.count_turns_on(db, routine.id, firing.issue, timedelta(days=1)) >= MOST_TURNS_A_DAY:
        firings.drop(db, firing, "skipped", f"It has had {MOST_TURNS_A_DAY} turns there in a day.")
    else:
        firing_steps.admit(db, firing_steps.settle(db, routine), firing)
