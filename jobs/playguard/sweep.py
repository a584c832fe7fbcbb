"""Probe every live chat. While all is well this runs no Ansible and writes nothing."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID

from fleet.deploy.health_wait import STILL_ISSUING
from fleet.gateway import client as gateway_client
from fleet.genies.gate import GONE
from fleet.genies.probes import Health, Probe, ask_health, concurrently, probe
from fleet.healing import recovery
from fleet.healing.recovery import Response
from fleet.marquees import ssh_pool
from fleet.settings import settings
from fleet.store import chats, healing, installation, marquees, overview, transitions
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from jobs.playguard import look, rounds, silences, surveys
from jobs.queue import queues, reachability, redis_keys
from jobs.rules import availability

# A single missed probe is no reason to stop anything, even on an unavailable Marquee.
SILENT_SWEEPS_TO_QUIESCE = 3
MARQUEES_AT_ONCE = 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Seen:
    genie: Genie
    probe: Probe


def sweep() -> None:
    with transaction() as db:
        live = overview.live(db)
        hosts = [marquee for marquee in marquees.every(db) if marquee.ever_ready]
        private_ca = installation.get(db).ca_certificate
    seen: dict[UUID, list[_Seen]] = defaultdict(list)
    probes = rounds.ask_all(live, lambda _, endpoint: ask_health(endpoint))
    for genie, answer in zip(live, probes, strict=True):
        seen[genie.marquee.id].append(_Seen(genie, answer))
    timeouts = _in_a_row(
        redis_keys.TIMEOUTS,
        [
            each.genie.chat.id
            for on_host in seen.values()
            for each in on_host
            if each.probe.health == Health.TIMEOUT and each.genie.chat.settled
        ],
    )
    unavailable = [host for host in hosts if not host.state.operational and seen[host.id]]
    silent_sweeps = _in_a_row(
        redis_keys.SILENCES, [h.id for h in unavailable if not _any_healthy(seen[h.id])]
    )

    def tend(marquee: Marquee) -> None:
        try:
            if silent_sweeps.get(marquee.id, 0) >= SILENT_SWEEPS_TO_QUIESCE:
                with transaction() as db:
                    silent = [each.genie.chat for each in seen[marquee.id]]
                    availability.quiesce(db, PLAYGUARD, marquee.id, silent)
            _tend(marquee, seen[marquee.id], timeouts, private_ca)
        except Exception:
            log.exception("The sweep of %s failed. The other Marquees go on", marquee.name)

    concurrently(tend, hosts, MARQUEES_AT_ONCE)


def _tend(marquee: Marquee, seen: list[_Seen], timeouts: dict[UUID, int], private_ca: str) -> None:
    suspects = [
        str(each.genie.chat.id)
        for each in seen
        if each.genie.chat.settled and _respond(each, timeouts.get(each.genie.chat.id, 0))
    ]
    healthy = _any_healthy(seen)
    silences.note(marquee, [(each.genie, each.probe) for each in seen], timeouts)
    if reachability.state(marquee.id) == reachability.DOWN:
        _knock(marquee)
    if healthy:
        surveys.note(marquee, silent_since=None)
    back_from_silence = marquee.silent_since and not healthy
    # A host that rejects the key is asked once, since repeated failures can get us banned.
    may_let_us_in = marquee.ssh_problem and not marquee.look_problem
    lacks_gateway = _gateway_is_silent(marquee, seen, private_ca)
    needs_look = any(
        [suspects, marquee.docker_problem, back_from_silence, may_let_us_in, lacks_gateway]
    )
    if not (needs_look or marquee.infra_state in GONE):
        return
    # Checked here, all hosts at once, so that a dead one never occupies a worker.
    if marquee.address and not marquee.look_problem and not ssh_pool.answers(marquee.account):
        if not healthy:
            surveys.note_silence(marquee)
    elif needs_look:
        look.request(marquee.id, suspects)


def _gateway_is_silent(marquee: Marquee, seen: list[_Seen], private_ca: str) -> bool:
    """Probe the gateway. Its silence counts only while Traefik shows that the host is there."""
    is_silent = False
    if marquee.has_gateway and (not seen or any(each.probe.reached_traefik for each in seen)):
        answer = probe(marquee.endpoint(gateway_client.NAME, private_ca))
        is_there = answer.status is not None or _any_healthy(seen)
        is_silent = is_there and answer.health != Health.HEALTHY
    since = marquee.gateway_silent_since or datetime.now(UTC)
    surveys.note(marquee, gateway_silent_since=since if is_silent else None)
    return is_silent


def _knock(marquee: Marquee) -> None:
    if not ssh_pool.answers(marquee.account):
        reachability.note(marquee.id, reachability.DOWN)
        return
    reachability.note(marquee.id, None)
    with transaction() as db:
        for chat in chats.on_marquee(db, marquee.id):
            transitions.end_backoff(db, chat)


def _respond(seen: _Seen, timeouts: int) -> bool:
    """Returns whether the chat earns a look at its host."""
    chat = seen.genie.chat
    past_grace = chat.has_run_for(settings().grace_seconds)
    response = recovery.after_probe(chat.status, seen.probe.health, past_grace, timeouts)
    notice = {Response.CLEAR: "", Response.STILL_ISSUING: STILL_ISSUING}.get(response)
    if notice is not None and notice != chat.probe_notice:
        with transaction() as db:
            healing.set_notice(db, chat, notice)
    if response == Response.PROMOTE:
        with transaction() as db:
            healing.promote(db, chat)
    elif response == Response.CLEAR and chat.earned_forgiveness:
        with transaction() as db:
            healing.forgive(db, chat)
    return response == Response.LOOK


def _any_healthy(seen: list[_Seen]) -> bool:
    return any(each.probe.health == Health.HEALTHY for each in seen)


def _in_a_row(key: str, ids: list[UUID]) -> dict[UUID, int]:
    """Count in how many sweeps in a row each id was named."""
    before = queues.redis().hgetall(key)
    counts = {each: int(before.get(str(each).encode(), 0)) + 1 for each in ids}
    if before or counts:
        with queues.redis().pipeline() as pipeline:
            pipeline.delete(key)
            for each, count in counts.items():
                pipeline.hset(key, str(each), str(count))
            pipeline.execute()
    return counts
