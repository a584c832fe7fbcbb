"""Playguard's decisions: what a probe calls for, and the smallest repair after a look."""

from dataclasses import dataclass
from enum import Enum, auto

from fleet.genies.probes import Health, Probe
from fleet.genies.target import Target
from fleet.marquees.survey import Container, Survey

TIMEOUTS_FOR_A_LOOK = 3
# Traefik needs a moment to read its routes, and a container one to start its server.
SETTLING_SECONDS = 15
RESTARTS_OF_A_CRASH_LOOP = 3


class Response(Enum):
    NONE = auto()
    CLEAR = auto()
    PROMOTE = auto()
    STILL_ISSUING = auto()
    LOOK = auto()


def after_probe(status: str, health: Health, past_grace: bool, timeouts_in_a_row: int) -> Response:
    if health == Health.HEALTHY:
        return Response.PROMOTE if status == "error" else Response.CLEAR
    if status != "running":
        return Response.NONE
    if health == Health.TLS_ERROR:
        return Response.STILL_ISSUING
    suspect = timeouts_in_a_row >= TIMEOUTS_FOR_A_LOOK if health == Health.TIMEOUT else past_grace
    return Response.LOOK if suspect else Response.NONE


def is_silent(health: Health, timeouts_in_a_row: int) -> bool:
    """Whether to show a running chat as not answering. One slow answer is no reason."""
    if health == Health.TIMEOUT:
        return timeouts_in_a_row >= TIMEOUTS_FOR_A_LOOK
    return health not in (Health.HEALTHY, Health.TLS_ERROR)


class Remedy(Enum):
    NONE = auto()
    NOTICE = auto()
    MEND_TRAEFIK = auto()
    RESTART_TRAEFIK = auto()
    UNPAUSE = auto()
    REDEPLOY = auto()


@dataclass(frozen=True)
class Repair:
    remedy: Remedy
    reason: str = ""
    crashed: bool = False


def traefik_is_down(survey: Survey) -> bool:
    return survey.traefik is None or survey.traefik.state != "running"


def gateway_is_down(survey: Survey) -> bool:
    gateway = survey.gateway
    if gateway is None or gateway.state != "running":
        return True
    return not gateway.answers and gateway.seconds_up >= SETTLING_SECONDS


def smallest_repair(target: Target, probe: Probe, survey: Survey, others_answer: bool) -> Repair:
    container = survey.container(target.container)
    if probe.health in (Health.HEALTHY, Health.TLS_ERROR):
        return Repair(Remedy.NONE)
    if container is None:
        return Repair(Remedy.REDEPLOY, "Its container was missing.")
    if container.held:
        return Repair(Remedy.NONE)
    if container.state == "paused":
        return Repair(Remedy.UNPAUSE, "Its container was paused.")
    if container.state != "running":
        reason = f"Its container exited with code {container.exit_code}."
        return Repair(Remedy.REDEPLOY, reason, crashed=True)
    traefik = survey.traefik
    if traefik is None or traefik_is_down(survey):
        return Repair(Remedy.MEND_TRAEFIK, "Traefik was down.")
    if target.network not in traefik.networks:
        return Repair(Remedy.MEND_TRAEFIK, "Traefik was detached from its network.")
    if container.routed:
        reason = "It answers on its Marquee, but not from the control plane. Check DNS and routes."
        return Repair(Remedy.NOTICE, reason)
    if probe.health == Health.TIMEOUT:
        return Repair(Remedy.NOTICE, "It is slow to answer. Its container runs, and is left alone.")
    project = next((each for each in survey.projects if each.chat == target.chat), None)
    if project and project.staged and not project.has_route:
        return Repair(Remedy.MEND_TRAEFIK, "A route was missing.")
    if not (project and project.has_route):
        return Repair(Remedy.REDEPLOY, "Its files on the Marquee were gone.")
    return _unrouted(target, container, traefik, others_answer)


def _unrouted(
    target: Target, container: Container, traefik: Container, others_answer: bool
) -> Repair:
    if target.network not in container.networks:
        return Repair(Remedy.REDEPLOY, "Its container had lost its network.")
    if not container.answers and container.restarts >= RESTARTS_OF_A_CRASH_LOOP:
        return Repair(Remedy.REDEPLOY, "Its container keeps exiting.", crashed=True)
    settling = min(container.seconds_up, traefik.seconds_up) < SETTLING_SECONDS
    if settling or (container.health == "starting" and not container.answers):
        return Repair(Remedy.NONE)
    if container.answers and not others_answer:
        return Repair(Remedy.RESTART_TRAEFIK, "Traefik routed nothing.")
    return Repair(Remedy.REDEPLOY, "It did not answer.", crashed=not container.answers)
