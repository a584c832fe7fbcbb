"""A chat's ways into sleep and out of it. None of them changes what its user wants."""

from datetime import timedelta
from uuid import UUID

from fleet.access.policy import Actor
from fleet.store.chats import Chat
from fleet.store.db import Db, column, many
from fleet.store.events import JOB, PLAYGUARD
from fleet.store.transitions import change


def is_needed(db: Db, chat: Chat) -> bool:
    """Whether anything is owed that this chat has, or could take."""
    query = """SELECT EXISTS (SELECT FROM turns JOIN tasks ON tasks.id = task_id
                              WHERE stage <> 'collected' AND agent_id = %(agent)s
                                AND coalesce(chat_id = %(chat)s, true))
                   OR EXISTS (SELECT FROM tasks WHERE chore <> '' AND chat_id = %(chat)s)
                   OR EXISTS (SELECT FROM copies WHERE state = 'owed'
                                AND %(chat)s IN (source_id, target_id))"""
    return any(column(db, query, {"agent": chat.agent_id, "chat": chat.id}))


def fall_asleep(db: Db, chat: Chat, minutes: float) -> Chat | None:
    """Ask for the stop. The status changes once the host has confirmed it."""
    sets = "asleep = true, generation = generation + 1, attempts = 0, next_try_at = NULL"
    where = """condition = 'running' AND generation = %(generation)s
               AND applied_generation = generation
               AND coalesce(entered_at < now() - %(idle)s, true)"""
    note = f"It was idle for {minutes:g} minutes."
    return change(db, chat, PLAYGUARD, "sleep", note, sets, where, idle=timedelta(minutes=minutes))


def stay_awake(db: Db, chat: Chat, reason: str) -> Chat | None:
    """Take back a stop that has not begun. The container is the one that was deployed."""
    sets = """asleep = false, applied_generation = generation, attempts = 0, next_try_at = NULL,
              detail = '', log_tail = ''"""
    where = "asleep AND status = 'running' AND generation = %(generation)s"
    return change(db, chat, JOB, "stayed-awake", reason, sets, where)


def wake(db: Db, chat: Chat, actor: Actor, reason: str) -> Chat | None:
    sets = """asleep = false, status = 'pending', generation = generation + 1, attempts = 0,
              next_try_at = NULL, detail = '', log_tail = '', notice = ''"""
    return change(db, chat, actor, "wake", reason, sets, "asleep")


def note_entry(db: Db, chat_id: UUID) -> None:
    db.execute("UPDATE chats SET entered_at = now() WHERE id = %s", [chat_id])


def with_chores(db: Db) -> list[Chat]:
    query = """SELECT * FROM chats WHERE asleep
               AND id IN (SELECT chat_id FROM tasks WHERE chore <> '')"""
    return many(db, Chat, query)
