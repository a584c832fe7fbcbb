"""Add and edit Marquees."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from fleet import certificates, ssh
from fleet.agent_config import Registry
from fleet.errors import FleetError
from fleet.gate import GONE
from fleet.marquee_config import MarqueeConfig
from fleet.probes import Health, concurrently, probe
from fleet.store import chats, events, installation, marquees, overview, transitions
from fleet.store.db import transaction
from fleet.store.events import Actor
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from fleet.validation import plainly
from jobs import availability, queues

# The Genies' addresses are made of these, and their data is on that host.
FIXED = {"root_domain", "https_port"}
INFRA_STATES = ("present", *GONE)
PROBE_ROUNDS = 3


@dataclass(frozen=True)
class Report:
    accepted: bool
    detail: str


def add(actor: Actor, fields: Mapping[str, Any]) -> Marquee:
    """Without a host key, the one that the host shows now is pinned."""
    with plainly():
        config = MarqueeConfig.model_validate(fields)
    if config.address and not config.host_key:
        scanned = ssh.scan_host_key(config.address, config.ssh_port)
        config = config.model_copy(update={"host_key": scanned})
    with transaction() as db:
        certificate = certificates.wildcard(installation.get(db).ca, config.root_domain)
        marquee = marquees.create(db, config, certificate)
        pinned = f"Host key {ssh.fingerprint(config.host_key)}." if config.host_key else ""
        events.record(db, actor, "created", marquee.id, pinned)
    queues.enqueue_setup(marquee.id)
    return marquee


def change(
    actor: Actor, marquee_id: UUID, fields: Mapping[str, Any], registry: Registry | None = None
) -> Marquee:
    with transaction() as db:
        marquee = marquees.get(db, marquee_id, for_update=True)
        before = marquee.config()
        registries = {each.host: each for each in (*before.registries, registry) if each}
        with plainly():
            wanted = {**dict(before), **fields, "registries": tuple(registries.values())}
            after = MarqueeConfig.model_validate(wanted)
        given = {*fields, "registries"}
        changed = [name for name, new in after if name in given and new != getattr(before, name)]
        if FIXED.intersection(changed):
            raise FleetError(
                "A Marquee keeps its root domain and port: they are its Genies' address."
            )
        if after.address and not after.host_key:
            raise FleetError("A Marquee over SSH needs a host key.")
        if changed:
            marquee = marquees.save(db, marquee_id, after)
            detail = f"Changed: {', '.join(changed)}."
            if "host_key" in changed:
                detail += f" The trusted host key is now {ssh.fingerprint(after.host_key)}."
            events.record(db, actor, "edited", marquee_id, detail)
            availability.retry_chats(db, actor, marquee_id, "The Marquee was edited.")
            for chat in chats.on_marquee(db, marquee_id) if "root_docker" in changed else []:
                if transitions.stamp_drift(db, chat, actor, "Changed: Docker access."):
                    transitions.apply_now(db, chat, actor)  # root is not left to a busy Genie
            if marquee.setup != "ready":
                marquees.request_setup(db, marquee_id)
    return marquee


def set_funded(actor: Actor, marquee_id: UUID, funded: bool) -> None:
    with transaction() as db:
        if marquees.get(db, marquee_id).funding_url:
            raise FleetError(
                "This Marquee's billing URL decides its funding. Remove the URL first."
            )
        availability.change(db, actor, marquee_id, funded=funded)


def set_enabled(actor: Actor, marquee_id: UUID, enabled: bool) -> None:
    with transaction() as db:
        availability.change(db, actor, marquee_id, status="active" if enabled else "disabled")


def new_report_token(actor: Actor, marquee_id: UUID) -> str:
    with transaction() as db:
        events.record(db, actor, "token-replaced", marquee_id)
        return marquees.new_report_token(db, marquee_id)


def report_infrastructure(actor: Actor, marquee_id: UUID, state: str) -> Report:
    """A host-gone signal counts only if none of the Marquee's chats answers."""
    if (state := state.strip().lower()) not in INFRA_STATES:
        raise FleetError(f"The state must be one of: {', '.join(INFRA_STATES)}.")
    with transaction() as db:
        live = overview.live(db, marquee_id)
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
    """In several rounds, because a missed probe must never stop a chat."""
    for round_number in range(PROBE_ROUNDS if genies else 0):
        time.sleep(min(round_number, 1))
        answers = concurrently(lambda genie: probe(genie.endpoint), genies)
        for genie, answer in zip(genies, answers, strict=True):
            if answer.health == Health.HEALTHY:
                return genie
    return None


def set_up_again(actor: Actor, marquee_id: UUID) -> None:
    with transaction() as db:
        marquees.request_setup(db, marquees.get(db, marquee_id).id)
        events.record(db, actor, "set-up-again", marquee_id)
    queues.enqueue_setup(marquee_id)
