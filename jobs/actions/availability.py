"""Say whether a Marquee is funded, enabled and still there."""

import time
from dataclasses import dataclass
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.genies.gate import GONE
from fleet.genies.probes import Health, probe_all
from fleet.store import (
    events,
    marquees,
    overview,
)
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.queries import waiting_rooms
from jobs.rules import availability

INFRA_STATES = ("present", *GONE)
PROBE_ROUNDS = 3


@dataclass(frozen=True)
class Report:
    accepted: bool
    detail: str


def set_funded(actor: Actor, marquee_id: UUID, funded: bool) -> None:
    actor.require(Right.MARQUEES)
    with transaction() as db:
        availability.switch(db, actor, marquee_id, funded=funded)


def set_enabled(actor: Actor, marquee_id: UUID, enabled: bool) -> None:
    actor.require(Right.MARQUEES)
    with transaction() as db:
        availability.switch(db, actor, marquee_id, enabled=enabled)


def new_report_token(actor: Actor, marquee_id: UUID) -> str:
    actor.require(Right.MARQUEES)
    with transaction() as db:
        events.record(db, actor, "token-replaced", marquee_id)
        return marquees.new_report_token(db, marquee_id)


def report_infrastructure(actor: Actor, marquee_id: UUID, state: str) -> Report:
    """Record a Marquee's infrastructure state. "Gone" counts only if no chat answers."""
    actor.require(Right.MARQUEES)
    if (state := state.strip().lower()) not in INFRA_STATES:
        raise FleetError(f"The state must be one of: {', '.join(INFRA_STATES)}.")
    with transaction() as db:
        live = overview.live(db, marquee_id)
    with waiting_rooms.READS.place(f"report {marquee_id}"):
        witness = _first_healthy(live) if state in GONE else None
    with transaction() as db:
        if witness:
            detail = f"Reported {state}, but {witness.chat.project} answers. Nothing was changed."
            events.record(db, actor, "signal-overruled", marquee_id, detail)
            return Report(False, detail)
        availability.change(db, actor, marquee_id, infra_state=state)
        silent = [genie.chat for genie in live] if state in GONE else []
        stopped = availability.quiesce(db, actor, marquee_id, silent)
    return Report(True, f"The state is {state}. Chats stopped: {stopped}.")


def _first_healthy(genies: list[Genie]) -> Genie | None:
    """Find a chat that answers. It asks several times, since one missed probe proves nothing."""
    for round_number in range(PROBE_ROUNDS if genies else 0):
        time.sleep(min(round_number, 1))
        answers = probe_all([genie.endpoint for genie in genies])
        for genie, answer in zip(genies, answers, strict=True):
            if answer.health == Health.HEALTHY:
                return genie
    return None
