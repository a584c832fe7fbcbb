"""The job that gives a Marquee Docker, its firewall rule, its images, Traefik and its gateway."""

from uuid import UUID

from fleet.access.keys import MissingKeyError
from fleet.deploy.failures import BUSY_REGISTRY, backoff_seconds
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.store import events, images, leftovers, marquees, runs
from fleet.store.db import Db, transaction
from fleet.store.events import JOB
from fleet.store.marquees import Marquee
from jobs.ansible import marquee_variables, playbooks
from jobs.playguard import certificate_watch, rollout
from jobs.queue import lock, queues
from jobs.rules import availability
from jobs.work import checkup


def set_up(marquee_id: str) -> None:
    with lock.held(f"setup:{marquee_id}", queues.SETUP_SECONDS) as held:
        with transaction() as db:
            if not held or UUID(marquee_id) not in marquees.setups_due(db):
                return
            marquee = marquees.get(db, UUID(marquee_id))
            run = runs.begin(db, marquee.id, "provision", marquee.setup_generation)
        with playbooks.session(marquee) as session:
            try:
                variables = marquee_variables.of_traefik(session, marquee)
                variables |= marquee_variables.of_images(session, marquee)
                variables |= marquee_variables.of_identity(marquee)
            except FleetError as error:
                lasting = isinstance(error, MissingKeyError)
                outcome = Outcome(result="terminal" if lasting else "temporary", reason=str(error))
            else:
                outcome = session.play(
                    "provision", variables, playbooks.follow(run, held), queues.SETUP_SECONDS
                )
            log, outcome = session.log, _again_if_a_registry_was_busy(outcome)
            if outcome.result != "temporary":
                checkup.take(session, marquee)
        with transaction() as db:
            runs.save(db, run, _with_its_images(outcome), log)
            _record(db, marquee, outcome)
            current, seeking = marquees.get(db, marquee.id), leftovers.any_unplaced(db)
        if current.setup == "ready":
            if seeking and not marquee.ever_ready:  # it may be a host that was removed
                queues.enqueue_reap(marquee.id)
            certificate_watch.watch(current)


def _again_if_a_registry_was_busy(outcome: Outcome) -> Outcome:
    problems = outcome.facts.get("image_problems", {}).values()
    if outcome.result != "ok" or not (busy := " ".join(filter(BUSY_REGISTRY.search, problems))):
        return outcome
    return outcome.model_copy(update={"result": "temporary", "step": "images", "reason": busy})


def _with_its_images(outcome: Outcome) -> Outcome:
    """Count the run as failed if an image was not fetched, although the Marquee is set up."""
    problems = " ".join(outcome.facts.get("image_problems", {}).values())
    if outcome.result != "ok" or not problems:
        return outcome
    return outcome.model_copy(update={"result": "terminal", "step": "images", "reason": problems})


def _record(db: Db, marquee: Marquee, outcome: Outcome) -> None:
    # Whatever became of the rest, these images are there.
    for provider, image in outcome.facts.get("images", {}).items():
        images.note(db, marquee.id, provider, **image)
    if "has_gateway" in outcome.facts:
        marquees.set_state(db, marquee.id, has_gateway=outcome.facts["has_gateway"])
    if outcome.result == "terminal":
        marquees.finish_setup(db, marquee, "failed", outcome.reason)
    elif outcome.result != "ok":
        wait = backoff_seconds(marquee.setup_attempts)
        marquees.finish_setup(db, marquee, "pending", outcome.reason, wait)
    elif marquees.finish_setup(db, marquee, "ready", ""):
        marquees.set_image_problems(db, marquee.id, outcome.facts["image_problems"])
        events.record(db, JOB, "set-up", marquee.id)
        availability.retry_chats(db, JOB, marquee.id, "The Marquee was set up.")
        rollout.leave_failed_images(db, marquee.id)
        if problem := outcome.facts.get("cname_problem"):
            certificate_watch.await_cname(db, marquee.id, problem)
