"""Every run shows whether the Marquee lets the control plane in. This records it."""

from datetime import UTC, datetime

from fleet.deploy.failures import HOST_KEY_CHANGED
from fleet.deploy.outcome import Outcome
from fleet.store import marquees
from fleet.store.db import transaction
from fleet.store.marquees import Marquee


def note(marquee: Marquee, outcome: Outcome) -> None:
    shut_out = outcome.cause == "unreachable" and not outcome.reason.startswith(HOST_KEY_CHANGED)
    if not (shut_out or (outcome.result == "ok" and marquee.ssh_problem)):
        return
    problem = outcome.reason if shut_out else ""
    with transaction() as db:
        current = marquees.get(db, marquee.id, for_update=True)
        # A change of its address, user or key since the run began has asked for a new setup.
        if current.setup_generation == marquee.setup_generation and current.ssh_problem != problem:
            since = (current.ssh_problem_since or datetime.now(UTC)) if problem else None
            look_problem = current.look_problem if problem else ""
            marquees.set_state(
                db,
                marquee.id,
                ssh_problem=problem,
                ssh_problem_since=since,
                look_problem=look_problem,
            )
