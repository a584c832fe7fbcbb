"""The transitions that Playguard makes. None of them can stop or error a chat on a probe alone."""

from datetime import timedelta

from fleet.access.policy import Actor
from fleet.deploy.failures import backoff_seconds
from fleet.settings import settings
from fleet.store import timers
from fleet.store.chats import Chat
from fleet.store.db import Db
from fleet.store.events import PLAYGUARD
from fleet.store.transitions import change, note_crash_loop

# The probe was of the generation that was read, and nothing has been asked for since.
_SETTLED = """wanted = 'run' AND generation = %(generation)s
              AND generation <= greatest(applied_generation, failed_generation)"""
_RUNNING = f"status = 'running' AND {_SETTLED}"


def promote(db: Db, chat: Chat) -> Chat | None:
    """Turn an `error` chat that answers into `running`.

    The detail stays, since it says why the last change was never applied.
    """
    sets = "status = 'running', started_at = now(), silent_since = NULL"
    promoted = change(db, chat, PLAYGUARD, "promoted", "", sets, f"status = 'error' AND {_SETTLED}")
    timers.review_backups(db, chat.agent_id, chat.id)
    return promoted


def set_notice(db: Db, chat: Chat, notice: str) -> Chat | None:
    sets = "probe_notice = %(note)s, probe_notice_since = now()"
    where = f"{_RUNNING} AND probe_notice <> %(note)s"
    return change(db, chat, PLAYGUARD, "notice" if notice else "", notice, sets, where)


def note_silence(db: Db, chat: Chat, seconds_ago: float) -> Chat | None:
    """Record since when the chat has not answered. Its status stays."""
    sets, where = "silent_since = now() - %(ago)s", f"{_RUNNING} AND silent_since IS NULL"
    return change(db, chat, PLAYGUARD, "", "", sets, where, ago=timedelta(seconds=seconds_ago))


def end_silence(db: Db, chat: Chat) -> Chat | None:
    return change(db, chat, PLAYGUARD, "", "", "silent_since = NULL", "silent_since IS NOT NULL")


def set_runtime_notice(db: Db, chat: Chat, notice: str) -> Chat | None:
    return change(db, chat, PLAYGUARD, "", notice, "runtime_notice = %(note)s", _RUNNING)


def forgive(db: Db, chat: Chat) -> Chat | None:
    """Reset the backoff of a chat that has run well for long enough."""
    kind = "crash-loop-ended" if chat.crash_looping else ""
    return change(db, chat, PLAYGUARD, kind, "", "attempts = 0, crash_looping = false", _RUNNING)


def stamp_recovery(db: Db, chat: Chat, reason: str, crashed: bool, log_tail: str) -> Chat | None:
    """Ask for a redeploy. Only a container that keeps ending by itself has to wait."""
    wait = backoff_seconds(chat.attempts - 1) if crashed and chat.attempts else 0
    sets = """status = 'pending', generation = generation + 1, attempts = attempts + %(crashed)s,
              next_try_at = now() + %(wait)s, recovery_reason = %(note)s, detail = '',
              recovery_action = 'redeploy', log_tail = %(log_tail)s, probe_notice = ''"""
    values = {"crashed": int(crashed), "wait": timedelta(seconds=wait), "log_tail": log_tail}
    stamped = change(db, chat, PLAYGUARD, "recovery", reason, sets, _RUNNING, **values)
    if stamped and crashed:
        note_crash_loop(db, stamped)
    return stamped


def quiesce(db: Db, chat: Chat, actor: Actor, reason: str) -> Chat | None:
    """Stop the chat and leave `wanted` alone, so that it returns with its Marquee."""
    sets = """status = 'stopped', quiesced = true, generation = generation + 1, attempts = 0,
              next_try_at = NULL, drift_since = NULL, notice = %(note)s, probe_notice = '',
              detail = '', log_tail = '', recovery_reason = '', recovery_action = ''"""
    where = "wanted = 'run' AND status IN ('running', 'pending') AND generation = %(generation)s"
    return change(db, chat, actor, "quiesced", reason, sets, where)


def reactivate(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    sets = """status = 'pending', quiesced = false, generation = generation + 1, attempts = 0,
              next_try_at = NULL, notice = '', detail = '', recovery_reason = %(note)s"""
    return change(db, chat, actor, "reactivated", "The Marquee is back.", sets, "quiesced")


def mark_opened(db: Db, chat: Chat, seconds_ago: float = 0) -> Chat | None:
    """Note that someone has the Genie open. It seldom writes, since a page asks every second."""
    where = "coalesce(opened_at < now() - %(ago)s - %(grain)s, true)"
    values = {
        "ago": timedelta(seconds=seconds_ago),
        "grain": timedelta(seconds=settings().recently_open_seconds / 10),
    }
    return change(db, chat, PLAYGUARD, "", "", "opened_at = now() - %(ago)s", where, **values)
