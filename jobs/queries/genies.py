"""Look at a Genie while someone watches: whether it is busy, its log, and what it uses."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar
from uuid import UUID

from redis import RedisError

from fleet.access.policy import Actor, Right
from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.gateway import allow_lists
from fleet.genies import client as genie_client
from fleet.genies.client import Usage
from fleet.genies.probes import Health, Probe, concurrently, probe
from fleet.store import access, copies, events, overview, refused_names
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from fleet.store.db import Db, transaction
from fleet.store.overview import Genie
from jobs.queries import waiting_rooms
from jobs.queue import errands, queues, redis_keys
from jobs.work import readings

T = TypeVar("T")
FRESH_SECONDS, KEPT_SECONDS = 4, 30
HOST_SECONDS = 25


def activities(genies: Sequence[Genie]) -> dict[UUID, str]:
    """Return whether each Genie was last heard to be busy, waiting or idle.

    Stale answers are renewed in the background, so that no page waits for a host.
    """
    running = [genie for genie in genies if genie.chat.condition == "running"]
    try:
        with queues.redis().pipeline(transaction=False) as pipeline:
            for genie in running:
                pipeline.set(redis_keys.activity_asked(genie.chat.id), 1, nx=True, ex=FRESH_SECONDS)
                pipeline.get(redis_keys.activity(genie.chat.id))
            replies = pipeline.execute()
    except RedisError:
        return {}
    if stale := [genie for genie, won in zip(running, replies[::2], strict=True) if won]:
        threading.Thread(target=concurrently, args=[ask_activity, stale, 8], daemon=True).start()
    return {
        g.chat.id: state.decode() for g, state in zip(running, replies[1::2], strict=True) if state
    }


def ask_activity(genie: Genie) -> str:
    state = genie_client.activity(genie.endpoint, genie.chat.password).state
    state = state if state in ("busy", "waiting", "idle") else ""
    with contextlib.suppress(RedisError):
        queues.redis().set(redis_keys.activity(genie.chat.id), state, ex=KEPT_SECONDS)
    return state


def copy_to_mention(db: Db, chat: Chat) -> Copy | None:
    """Find the Genie's backup, restore or move that is under way, or whose bad end still counts."""
    own = (c for c in copies.latest(db, chat.agent_id) if chat.id in (c.source_id, c.target_id))
    if (copy := next(own, None)) is None or copy.finished_at is None:
        return copy
    # A failed backup counts for as long as there is data. Anything else, until someone acts.
    lasting = (copy.kind, copy.state) == ("backup", "failed")
    acts = ["purge"] if lasting else ["purge", "start", "restart", "stop"]
    over = copy.state == "done" or events.any_since(db, chat.id, acts, copy.finished_at)
    return None if over else copy


def refused(db: Db, actor: Actor, genie: Genie) -> list[refused_names.RefusedName]:
    """List the names that the Genie was kept from, and that are still not on its allow-list."""
    access.check(db, actor, Right.INSPECT, genie.agent)
    listed = genie.agent.allowed_hosts
    found = refused_names.of_chat(db, genie.chat.id) if listed else []
    return [each for each in found if not allow_lists.covers(listed, each.name)]


def reach(actor: Actor, chat_id: UUID) -> tuple[Probe, bool]:
    """Ask whether the Genie answers just now, and whether its terminal says when it has loaded."""
    with transaction() as db:
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.OPEN, genie.agent)
    with waiting_rooms.READS.place(genie.marquee.id):
        answer = probe(genie.endpoint)
        if answer.health != Health.HEALTHY:
            return answer, False
        return answer, genie_client.activity(genie.endpoint, genie.chat.password).announces_terminal


def log(actor: Actor, chat_id: UUID, lines: int = 200) -> str:
    with transaction() as db:
        genie = overview.get(db, chat_id)
        access.check(db, actor, Right.INSPECT, genie.agent)
        redactor = Redactor(*genie.secrets(db))
    if genie.chat.status == "stopped":
        return ""
    with waiting_rooms.READS.place(genie.marquee.id):
        text = genie_client.log(genie.endpoint, genie.chat.password, genie.target.container, lines)
        if text is None:
            return _ask_its_host(genie, readings.log, str(lines))
    return redactor.clean(text)


def usage(chat_id: UUID) -> Usage:
    with transaction() as db:
        genie = overview.get(db, chat_id)
    if genie.chat.status == "stopped":
        return Usage()
    with waiting_rooms.READS.place(genie.marquee.id):
        told = genie_client.usage(genie.endpoint, genie.chat.password)
        return told or Usage(**_ask_its_host(genie, readings.usage))


def _ask_its_host(genie: Genie, reading: Callable[..., T], *arguments: str) -> T:
    """Read what a Genie cannot tell, because it is down or its image is older."""
    marquee = genie.marquee
    # A page asks every few seconds, and each refused login counts against us.
    is_shut = marquee.silent_since or marquee.ssh_problem or marquee.offered_host_key
    if marquee.address and is_shut:
        raise FleetError(f"{marquee.name} cannot be reached over SSH.")
    return errands.ask(reading, str(genie.chat.id), *arguments, seconds=HOST_SECONDS)
