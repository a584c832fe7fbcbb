"""Recovery: look at the host first, once per Marquee, and make the smallest repair."""

import logging
import time
from collections.abc import Sequence
from uuid import UUID

from fleet.deploy.failures import StepError
from fleet.genies import gate
from fleet.genies.probes import Health, probe_all
from fleet.healing import recovery
from fleet.healing.recovery import Remedy, Repair
from fleet.marquees.survey import Survey
from fleet.settings import settings
from fleet.store import events, healing, marquees, overview, runs
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from jobs.ansible import playbooks
from jobs.playguard import surveys
from jobs.queue import lock, queues, redis_keys
from jobs.rules import credentials

# After a look that found nothing to do, the same suspects earn the next one only this much later.
SWEEPS_OF_REST = 3
REPAIR_SECONDS = 300
NO_HELP = "Playguard's repair did not help."

log = logging.getLogger(__name__)


def request(marquee_id: UUID, suspects: Sequence[str] = ()) -> None:
    if queues.redis().get(redis_keys.last_look(marquee_id)) != _case(suspects):
        queues.enqueue_look(marquee_id, suspects)


def look(marquee_id: str, *suspect_ids: str) -> None:
    with lock.held(f"look:{marquee_id}") as held:
        if not held:
            return
        # Read before the survey, so that a deploy that begins after it voids what follows.
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
            settled = [each for each in overview.every(db, marquee.id) if each.chat.settled]
        suspects = [genie for genie in settled if str(genie.chat.id) in suspect_ids]
        with playbooks.session(marquee) as session:
            survey = surveys.take(session, marquee, suspects)
            acted = survey is not None and _heal(session, marquee, survey, settled, suspects)
        if not acted:
            rest = int(SWEEPS_OF_REST * settings().sweep_seconds * 1000)
            queues.redis().set(redis_keys.last_look(marquee_id), _case(suspect_ids), px=rest)


def _case(suspects: Sequence[str]) -> bytes:
    return " ".join(sorted(suspects)).encode()


def _heal(
    session: playbooks.Session,
    marquee: Marquee,
    survey: Survey,
    settled: list[Genie],
    suspects: list[Genie],
) -> bool:
    """Returns whether anything was done."""
    probes = probe_all([genie.endpoint for genie in settled])
    some_answer = any(each.health == Health.HEALTHY for each in probes)
    repairs = [
        (genie, recovery.smallest_repair(genie.target, answer, survey, some_answer))
        for genie, answer in zip(settled, probes, strict=True)
        if genie in suspects and genie.chat.status == "running"
    ]
    mended = _mend_host(session, marquee, survey, repairs)
    return any([mended, *(_stamp(genie, repair, survey) for genie, repair in repairs)])


def _mend_host(
    session: playbooks.Session,
    marquee: Marquee,
    survey: Survey,
    repairs: list[tuple[Genie, Repair]],
) -> bool:
    on_host = (Remedy.MEND_TRAEFIK, Remedy.RESTART_TRAEFIK, Remedy.UNPAUSE)
    reasons = {repair.reason for _, repair in repairs if repair.remedy in on_host}
    if not reasons and recovery.traefik_is_down(survey):
        reasons.add("Traefik was down.")
    if marquee.has_gateway and marquee.setup != "pending" and recovery.gateway_is_down(survey):
        reasons.add("The gateway was down.")
    if not reasons:
        return False
    variables = {
        "marquee_restart_traefik": any(r.remedy == Remedy.RESTART_TRAEFIK for _, r in repairs),
        "marquee_paused": [g.target.container for g, r in repairs if r.remedy == Remedy.UNPAUSE],
    }
    outcome = session.play("repair", variables, seconds=REPAIR_SECONDS)
    log.info("%s, repair: %s", marquee.name, outcome.line())
    patients = [genie for genie, repair in repairs if repair.remedy in on_host]
    if outcome.result == "ok" and patients and not _one_answers(patients):
        outcome = outcome.model_copy(update={"result": "temporary", "reason": NO_HELP})
    with transaction() as db:
        runs.record(db, marquee.id, "repair", outcome, session.log)
        detail = " ".join(sorted(reasons))
        if outcome.result == "ok":
            events.record(db, PLAYGUARD, "repaired", marquee.id, detail)
        elif outcome.reason == NO_HELP:
            for genie in patients:
                healing.set_notice(db, genie.chat, f"{detail} {NO_HELP}")
        elif outcome.result == "terminal" and marquee.setup == "ready":
            marquees.request_setup(db, marquee.id)  # their files or images are gone too
    return outcome.result == "ok"


def _one_answers(genies: list[Genie]) -> bool:
    """Wait for any of them to answer, for as long as Traefik may need to read its routes."""
    deadline = time.monotonic() + recovery.SETTLING_SECONDS
    while time.monotonic() < deadline:
        probes = probe_all([genie.endpoint for genie in genies])
        if any(each.health == Health.HEALTHY for each in probes):
            return True
        time.sleep(0.25)
    return False


def _stamp(genie: Genie, repair: Repair, survey: Survey) -> bool:
    notice = repair.reason if repair.remedy == Remedy.NOTICE else ""
    with transaction() as db:
        if repair.remedy == Remedy.REDEPLOY:
            current = overview.get(db, genie.chat.id)
            try:
                gate.check_agent(current.agent.name, current.agent.current_status)
                credentials.check_login(db, current.agent, current.marquee)
                gate.check_marquee(current.marquee.state)
            except StepError as refusal:
                notice = f"{repair.reason} It cannot be redeployed: {refusal}"
        if notice:
            healing.set_notice(db, genie.chat, notice)
        if notice or repair.remedy != Remedy.REDEPLOY:
            return False
        container = survey.container(genie.target.container)
        log_tail = container.log_tail if container else ""
        stamped = healing.stamp_recovery(db, genie.chat, repair.reason, repair.crashed, log_tail)
    if stamped:
        queues.enqueue_chat(stamped)
    return True
