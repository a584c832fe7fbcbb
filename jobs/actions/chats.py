"""Start, restart, wake, stop and purge."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import Agreed, BusyError, ConsentError, FleetError, NotFoundError, require_consent
from fleet.genies import gate
from fleet.genies.probes import Health, probe
from fleet.store import (
    access,
    agents,
    backups,
    chats,
    healing,
    marquees,
    overview,
    sleep,
    transitions,
)
from fleet.store.chats import Chat
from fleet.store.db import DatabaseDownError, Db, transaction
from fleet.support.validation import confirms
from jobs.actions.backups import Removal, remove_chosen
from jobs.queries import waiting_rooms
from jobs.queue import queues
from jobs.rules import availability, credentials, placement
from jobs.rules import backups as backup_rules
from jobs.rules import tasks as task_rules

BulkAction = Literal["start", "restart", "stop"]
Transition = Callable[[Db, Chat, Actor], Chat | None]


@dataclass(frozen=True)
class Started:
    chat: Chat
    notice: str = ""


def start(
    actor: Actor, agent_id: UUID, marquee_id: UUID | None = None, agreed: Agreed = None
) -> Started:
    with transaction() as db:
        started = apply_start(db, actor, agent_id, marquee_id, agreed)
    queues.enqueue_chat(started.chat)
    return started


def start_empty(
    actor: Actor, agent_id: UUID, marquee_id: UUID | None, confirmation: str
) -> Started:
    """Start a Genie even if its data volume is gone or replaced. Nothing is deleted."""
    with transaction() as db:
        agent = agents.get(db, agent_id, "FOR SHARE")
        actor.require(Right.PURGE, agent)
        if not confirms(confirmation, agent.name):
            message = f"Nothing was started. To confirm, type the Agent's name: {agent.name}"
            raise FleetError(message, "confirm")
        started = apply_start(db, actor, agent_id, marquee_id)
        chat = started.chat
        if chat.data_problem or chat.status != "running":
            chat = _run_again(db, chat, actor, transitions.request_restart)
            chat = transitions.allow_empty_start(db, chat, actor) or chat
    queues.enqueue_chat(chat)
    return Started(chat, started.notice)


def apply_start(
    db: Db, actor: Actor, agent_id: UUID, marquee_id: UUID | None, agreed: Agreed = None
) -> Started:
    agent = _usable_agent(db, actor, agent_id)
    known = chats.of_agent(db, agent_id)
    marquee = marquees.get(db, marquee_id or _obvious_marquee(db, agent, known))
    credentials.check_login(db, agent, marquee)
    warning = placement.warning(agent.name, marquee.id, known, marquees.names(db))
    chat = chats.find_or_create(db, actor, agent_id, marquee.id)
    chat = _run_again(db, chat, actor, transitions.request_start)
    require_consent(agreed, warning)
    return Started(chat, f"{warning} {marquees.memory_warning(db, marquee)}".strip())


def start_again(actor: Actor, chat_id: UUID, agreed: Agreed = None) -> Chat:
    with transaction() as db:
        chat = chats.get(db, chat_id)
    return start(actor, chat.agent_id, chat.marquee_id, agreed).chat


def restart(actor: Actor, chat_id: UUID, agreed: Agreed = None) -> Chat:
    with transaction() as db:
        chat = chats.get(db, chat_id)
        agent = _usable_agent(db, actor, chat.agent_id)
        credentials.check_login(db, agent, marquees.get(db, chat.marquee_id))
        known, names = chats.of_agent(db, agent.id), marquees.names(db)
        chat = _run_again(db, chat, actor, transitions.request_restart)
        require_consent(agreed, placement.warning(agent.name, chat.marquee_id, known, names))
        require_consent(agreed, task_rules.interruption(db, [chat_id]))
    queues.enqueue_chat(chat)
    return chat


def wake(actor: Actor, chat_id: UUID) -> Chat:
    """Wake a Genie that is asleep, and keep one awake for a visit. A stopped one stays stopped."""
    with transaction() as db:
        chat = chats.get(db, chat_id)
        access.check(db, actor, Right.OPEN, agents.get(db, chat.agent_id, "FOR SHARE"))
        sleep.note_entry(db, chat_id)
        woken = sleep.wake(db, chat, actor, "It was opened.")
    if woken:
        queues.enqueue_chat(woken)
    return woken or chat


def stop(actor: Actor, chat_id: UUID, agreed: Agreed = None) -> Chat:
    return _request(actor, Right.STOP, chat_id, apply_stop, agreed)


def apply_stop(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    backup_rules.make_way(db, actor, chat, purging=False)
    return transitions.request_stop(db, chat, actor)


def apply_now(actor: Actor, chat_id: UUID, agreed: Agreed = None) -> Chat:
    return _request(actor, Right.START, chat_id, transitions.apply_now, agreed)


def purge(actor: Actor, chat_id: UUID, confirmation: str, with_backups: Removal = False) -> Chat:
    with transaction() as db:
        chat = chats.get(db, chat_id)
        agent, marquee = agents.get(db, chat.agent_id), marquees.get(db, chat.marquee_id)
    check_purge(actor, agent, confirmation, [marquee])

    def apply_purge(db: Db, chat: Chat, actor: Actor) -> Chat | None:
        backup_rules.make_way(db, actor, chat, purging=True)
        remove_chosen(db, actor, backups.of_chat(db, chat), with_backups)
        return transitions.request_purge(db, chat, actor)

    return _request(actor, Right.PURGE, chat_id, apply_purge)


def check_purge(
    actor: Actor, agent: agents.Agent, confirmation: str, hosts: list[marquees.Marquee]
) -> None:
    actor.require(Right.PURGE, agent)
    if not confirms(confirmation, agent.name):
        message = f"Nothing was deleted. To confirm, type the Agent's name: {agent.name}"
        raise FleetError(message, "confirm")
    for marquee in hosts:
        if not availability.refresh_funding(marquee).funded:
            raise FleetError(f"Nothing was deleted: {marquee.name} is not funded (402).")


def watch(actor: Actor, chat_id: UUID) -> None:
    """Note that a browser shows this Genie. One healthy probe promotes it from `error`."""
    with transaction() as db:
        genie = overview.get(db, chat_id)
        if genie.chat.status == "running" and access.may(db, actor, Right.OPEN, genie.agent):
            healing.mark_opened(db, genie.chat)
    if genie.chat.status != "error":
        return
    with contextlib.suppress(BusyError), waiting_rooms.READS.place(genie.marquee.id):
        if probe(genie.endpoint).health == Health.HEALTHY:
            with transaction() as db:
                healing.promote(db, genie.chat)


def in_bulk(
    actor: Actor, action: BulkAction, ids: Sequence[UUID], agreed: Agreed = None
) -> dict[UUID, str]:
    """Act on each Genie, and return why any was refused. The others are done regardless."""
    actor.require_any(Right.STOP, Right.START)
    refused = {}
    for chat_id in ids:
        try:
            if action == "stop":
                stop(actor, chat_id, agreed)
            else:
                (restart if action == "restart" else start_again)(actor, chat_id, agreed)
        except DatabaseDownError:
            raise
        except ConsentError as error:
            refused[chat_id] = f"{error} It was left alone: {action} it on its own page."
        except FleetError as error:
            refused[chat_id] = str(error)
    return refused


def locate(db: Db, agent_name: str, marquee_name: str | None) -> Chat:
    agent = agents.named(db, agent_name)
    found = chats.of_agent(db, agent.id)
    if marquee_name:
        marquee = marquees.named(db, marquee_name)
        found = [chat for chat in found if chat.marquee_id == marquee.id]
    # A move or restore that was refused leaves one behind, and nobody means that one.
    found = [chat for chat in found if chat.condition != "never-started"] or found
    if not found:
        where = f" on {marquee_name}" if marquee_name else ""
        raise NotFoundError(f"{agent.name} has never been started{where}.")
    if len(found) > 1:
        raise FleetError(f"{agent.name} is on several Marquees. Name one.")
    return found[0]


def _request(
    actor: Actor, right: Right, chat_id: UUID, transition: Transition, agreed: Agreed = None
) -> Chat:
    with transaction() as db:
        chat = chats.get(db, chat_id)
        access.check(db, actor, right, agents.get(db, chat.agent_id, "FOR SHARE"))
        if changed := transition(db, chat, actor):
            require_consent(agreed, task_rules.interruption(db, [chat_id]))
        chat = changed or chats.get(db, chat_id)
    queues.enqueue_chat(chat)
    return chat


def _usable_agent(db: Db, actor: Actor, agent_id: UUID) -> agents.Agent:
    # Shared with other starts, but not with a revoke or an edit, which must see this chat.
    agent = agents.get(db, agent_id, "FOR SHARE")
    access.check(db, actor, Right.START, agent)
    gate.check_agent(agent.name, agent.current_status)
    return agent


def _run_again(db: Db, chat: Chat, actor: Actor, transition: Transition) -> Chat:
    backup_rules.check_start(db, chat)
    chat = transition(db, chat, actor) or chats.get(db, chat.id)
    if chat.wanted == "purge":
        raise FleetError("A purge of this Genie is still owed. Start it when that is done.")
    return chat


def _obvious_marquee(db: Db, agent: agents.Agent, known: list[Chat]) -> UUID:
    if chat := placement.usual(known):
        return chat.marquee_id
    choices = list(marquees.names(db))
    if not choices:
        raise FleetError("There is no Marquee yet. Add one first.")
    if len(choices) > 1:
        raise FleetError(f"Name the Marquee to start {agent.name} on.")
    return choices[0]
