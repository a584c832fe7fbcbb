"""How a backup, restore or move ends, and what other actions do to one that is under way."""

from uuid import UUID

from fleet.access.policy import Actor
from fleet.errors import FleetError
from fleet.store import chats, copies, events, transitions
from fleet.store.chats import Chat
from fleet.store.copies import Copy
from fleet.store.db import Db


def end(db: Db, actor: Actor, copy: Copy, state: str, detail: str, resume: bool = False) -> None:
    """End a copy. With `resume`, a source that this move stopped runs again."""
    if not copies.advance(db, copy, state=state, detail=detail):
        return
    for subject_id in {copy.source_id, copy.target_id} - {None} or {copy.subject_id}:
        assert subject_id
        events.record(db, actor, f"{copy.kind}-{state}", subject_id, detail)
    stopped_it = copy.kind == "move" and copy.source_was_running and copy.stage != "check"
    if resume and stopped_it and not copy.verified and copy.source_id:
        transitions.request_start(db, chats.get(db, copy.source_id), actor)


def check_start(db: Db, chat: Chat) -> None:
    copy = copies.owed(db, chat.agent_id)
    # A third Genie that starts would be no conflict, and a backup only delays a restart.
    if copy and copy.kind != "backup" and chat.id in (copy.source_id, copy.target_id):
        raise FleetError(f"A {copy.kind} of this Genie is under way. Wait for it, or stop it.")
    if chat.incomplete:
        raise FleetError(
            "Its data on this Marquee is an unfinished restore. Restore it again, or purge it."
        )


def make_way(db: Db, actor: Actor, chat: Chat, purging: bool) -> None:
    """Cancel the copy that a stop or purge gets in the way of, or refuse the purge.

    A stop of a move's target only sends the Genie back to its source.
    """
    copy = copies.owed(db, chat.agent_id)
    if copy is None or chat.id not in (copy.source_id, copy.target_id):
        return
    is_target = chat.id == copy.target_id
    if copy.kind == "move" and purging and not (is_target and copy.verified):
        raise FleetError("Nothing was deleted: this Genie is being moved. Wait, or stop it first.")
    if purging:
        check_no_backup(copy)
    if copy.verified and not purging:
        copies.advance(db, copy, start_target=False)
    elif purging or copy.kind != "backup" or chat.live:
        reason = f"The Genie was {'purged' if purging else 'stopped'} before it was done."
        end(db, actor, copy, "cancelled", reason, resume=is_target)


def check_no_backup(copy: Copy | None) -> None:
    """Refuse to delete data while it is backed up, which may be for that very reason."""
    if copy and copy.kind == "backup":
        raise FleetError("Nothing was deleted: a backup of it is under way. Wait for that.")


def cancel_backup(db: Db, actor: Actor, chat: Chat, reason: str) -> None:
    """End a backup of this chat, since nothing else can be done there while it runs."""
    copy = copies.owed(db, chat.agent_id)
    if copy and copy.kind == "backup" and copy.source_id == chat.id:
        end(db, actor, copy, "cancelled", reason)


def abandon(db: Db, actor: Actor, agent_id: UUID, reason: str) -> None:
    if copy := copies.owed(db, agent_id):
        end(db, actor, copy, "cancelled", reason)
