"""Back up, restore and move. None of them deletes or overwrites a Genie's data."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.backups import retention
from fleet.errors import Agreed, FleetError, NotFoundError, UnconfirmedError, require_consent
from fleet.genies import gate, volumes
from fleet.store import (
    access,
    agents,
    backups,
    chats,
    copies,
    events,
    installation,
    marquees,
    transitions,
)
from fleet.store.agents import Agent
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from fleet.store.db import Db, transaction
from fleet.support.validation import confirms
from jobs.queue import queues
from jobs.rules import backups as backup_rules
from jobs.rules import credentials
from jobs.rules import tasks as task_rules

# With a purge or a deletion: remove all of its backups, none, or those with these ids.
Removal = bool | Sequence[str]
MOST_NAMED = 10


def back_up(actor: Actor, chat_id: UUID) -> Copy:
    with transaction() as db:
        _, source = _source(db, actor, Right.BACKUP, chat_id)
        copy = _request(
            db,
            actor,
            "backup",
            source,
            source_id=chat_id,
            source_was_running=source.status != "stopped",
        )
    return _enqueued(copy)


def restore(actor: Actor, agent_id: UUID, marquee_id: UUID | None, snapshot: str = "") -> Copy:
    """Ask for a restore.

    With no snapshot, the newest in the Agent's repository. An admin can name any Agent's.
    With no Marquee, the one that the snapshot was taken on.
    """
    with transaction() as db:
        agent, chosen = access.lock_for_change(db, actor, Right.RESTORE, agent_id), {}
        if snapshot.strip():
            chosen = _chosen(db, actor, agent, snapshot.strip())
        target = _target(db, actor, agent, marquee_id or _origin(db, agent, snapshot.strip()))
        copy = _request(db, actor, "restore", target, target_id=target.id, **chosen)
    return _enqueued(copy)


def move(actor: Actor, chat_id: UUID, marquee_id: UUID, agreed: Agreed = None) -> Copy:
    with transaction() as db:
        agent, source = _source(db, actor, Right.RESTORE, chat_id)
        if source.marquee_id == marquee_id:
            raise FleetError("The Genie is on that Marquee already.", "marquee")
        # Now, and not when it has been stopped and cannot start on either side.
        gate.check_agent(agent.name, agent.current_status)
        credentials.check_login(db, agent, marquees.get(db, source.marquee_id))
        target = _target(db, actor, agent, marquee_id)
        require_consent(agreed, task_rules.interruption(db, [chat_id]))
        ends = {"source_id": source.id, "target_id": target.id}
        copy = _request(db, actor, "move", source, start_target=True, **ends)
    return _enqueued(copy)


def remove(actor: Actor, snapshots: Sequence[str], confirmation: str) -> Copy:
    """Ask for the removal of backups of one Agent, which may have been deleted."""
    actor.require(Right.PURGE)
    with transaction() as db:
        found = [backups.find(db, each) for each in snapshots]
        if (
            len({each.agent_id for each in found}) != 1
            or found[0].agent_id == installation.get(db).id
        ):
            raise FleetError("Choose one or more backups of one Agent.", "snapshots")
        agent = next(iter(agents.with_ids(db, [found[0].agent_id])), None)
        actor.require(Right.PURGE, agent)
        if agent is None:
            actor.require(Right.INSTALLATION)
        if not confirms(confirmation, name := agent.name if agent else found[0].agent):
            message = f"Nothing was removed. To confirm, type the Agent's name: {name}"
            raise FleetError(message, "confirm")
        copy = request_removal(db, actor, found)
    return _enqueued(copy)


def remove_chosen(db: Db, actor: Actor, listed: list[backups.Backup], chosen: Removal) -> None:
    """Ask for the removal of the listed backups that were chosen. Any newer one stays."""
    doomed = [each for each in listed if chosen is True or (chosen and each.id in chosen)]
    if doomed:
        request_removal(db, actor, doomed)


def check_retention(db: Db, agent: Agent, kept: int, confirmation: str) -> None:
    """Refuse to keep fewer backups than there are, until the owner has seen which ones go."""
    if kept >= agent.backups_kept or confirms(confirmation, agent.name):
        return
    in_use = {chat.volume for chat in chats.of_agent(db, agent.id)}
    counted = [each for each in backups.of_agent(db, agent.id) if each.volume in in_use]
    if going := retention.lost_by_keeping(counted, kept):
        names = [f"{b.id[:8]} ({b.taken_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC)" for b in going]
        more = f", and {len(going) - MOST_NAMED} older ones" if going[MOST_NAMED:] else ""
        raise UnconfirmedError(
            f"Nothing was changed. With {kept} kept, the next backups DELETE these: "
            f"{', '.join(names[:MOST_NAMED])}{more}. To confirm, type the Agent's name on its "
            "Backups tab, or pass it to `geniectl agent set` with --confirm.",
            "confirm",
        )


def request_removal(db: Db, actor: Actor, found: Sequence[backups.Backup]) -> Copy:
    agent_id, ids = found[0].agent_id, [each.id for each in found]
    detail = f"Of {found[0].agent}: {', '.join(each[:8] for each in ids)}."
    events.record(db, actor, "remove-backups", agent_id, detail)
    return copies.create(db, "forget", agent_id, snapshots=ids)


def back_up_control_plane(actor: Actor) -> Copy:
    actor.require(Right.INSTALLATION)
    with transaction() as db:
        this = installation.get(db).id
        # One that has begun may lack the last changes.
        backup_rules.abandon(db, actor, this, "A newer backup took its place.")
        events.record(db, actor, "backup", this)
        copy = copies.create(db, "control-plane", this)
    return _enqueued(copy)


def _source(db: Db, actor: Actor, right: Right, chat_id: UUID) -> tuple[Agent, Chat]:
    agent = access.lock_for_change(db, actor, right, chats.get(db, chat_id).agent_id)
    source = chats.get(db, chat_id)
    if source.wanted == "purge" or source.incomplete:
        raise FleetError("That Genie is being purged, or its data is an unfinished restore.")
    if source.is_empty:
        why = "it was purged" if source.condition == "purged" else "it has never started there"
        raise FleetError(f"That Genie has no data: {why}.")
    if source.data_problem:
        raise FleetError(source.data_problem)
    return agent, source


def _target(db: Db, actor: Actor, agent: Agent, marquee_id: UUID) -> Chat:
    marquee = marquees.get(db, marquee_id)
    gate.check_marquee(marquee.state)
    if not marquee.ever_ready:
        raise FleetError(f"{marquee.name} is not set up yet.", "marquee")
    target = chats.find_or_create(db, actor, agent.id, marquee_id, stopped=True)
    if target.data_problem == volumes.MISSING and target.wanted != "purge":
        return transitions.request_stop(db, target, actor) or target
    if target.wanted != "stop" or target.has_work:
        raise FleetError(
            f"{agent.name} runs on {marquee.name}, or is owed a stop or purge there. Its data is "
            "never overwritten: purge it there first, or choose another Marquee.",
            "marquee",
        )
    return target


def _origin(db: Db, agent: Agent, prefix: str) -> UUID:
    found = [backups.find(db, prefix)] if prefix else backups.of_agent(db, agent.id)
    if found and found[0].marquee_id and found[0].marquee_id in marquees.names(db):
        return found[0].marquee_id
    raise FleetError("Name the Marquee to restore onto: the backup's own is not known.", "marquee")


def _chosen(db: Db, actor: Actor, agent: Agent, prefix: str) -> dict[str, Any]:
    try:
        backup = backups.find(db, prefix)
    except NotFoundError:
        return {"snapshots": [prefix]}  # the repository may be newer than the database
    if backup.agent_id != agent.id:
        actor.require(Right.GRANT)
    return {"snapshots": [backup.id], "repository_id": backup.agent_id}


def _request(db: Db, actor: Actor, kind: str, chat: Chat, **values: Any) -> Copy:
    events.record(db, actor, kind, chat.id)
    # What a teammate asks for is counted apart, or it could push the owner's backups out.
    standing = actor.standing(agents.get(db, chat.agent_id).owner_id)
    by_teammate = standing < Right.RETAIN.standing
    return copies.create(db, kind, chat.agent_id, by_teammate=by_teammate, **values)


def _enqueued(copy: Copy) -> Copy:
    queues.enqueue_copy(copy)
    return copy
