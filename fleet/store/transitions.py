"""Every change of a chat: one conditional UPDATE, and an event if it took.

Each returns the changed chat, or None if the condition no longer held.
"""

from datetime import timedelta
from typing import Any
from uuid import UUID

from fleet.access.policy import Actor
from fleet.deploy.failures import backoff_seconds
from fleet.deploy.health_wait import STILL_ISSUING
from fleet.deploy.outcome import Outcome
from fleet.genies import slots
from fleet.settings import settings
from fleet.store import events, timers
from fleet.store.chats import Chat
from fleet.store.db import Db, database_identity, one
from fleet.store.events import JOB

CRASHES_OF_A_LOOP = 3

# What a user's action does to whatever came before it.
_ANEW = """generation = generation + 1, attempts = 0, next_try_at = NULL, drift_since = NULL,
           detail = '', notice = '', log_tail = '', recovery_reason = '', recovery_action = '',
           probe_notice = '', crash_looping = false, quiesced = false, start_empty = false,
           silent_since = NULL, asleep = false"""
# A job's writes count only while the generation that it read is the newest, and is still open.
_CURRENT = """generation = %(generation)s
              AND generation > greatest(applied_generation, failed_generation)"""


def change(
    db: Db, chat: Chat, actor: Actor, kind: str, note: str, sets: str, where: str, **values: Any
) -> Chat | None:
    """Update the chat where the condition holds, and record an event unless `kind` is empty."""
    query = f"UPDATE chats SET {sets} WHERE id = %(id)s AND ({where}) RETURNING *"
    params = {"id": chat.id, "generation": chat.generation, "note": note, **values}
    changed = one(db, Chat, query, params)
    if changed and kind:
        events.record(db, actor, kind, chat.id, note)
    return changed


# What users ask for


def request_start(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    where = "wanted = 'stop' OR asleep OR (wanted = 'run' AND status IN ('stopped', 'error'))"
    return change(
        db, chat, actor, "start", "", f"wanted = 'run', status = 'pending', {_ANEW}", where
    )


def request_restart(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    sets = f"wanted = 'run', status = 'pending', {_ANEW}"
    return change(db, chat, actor, "restart", "", sets, "wanted <> 'purge'")


def allow_empty_start(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    """Let the deploy that is owed go on without the chat's volume. Any later action undoes this."""
    note = "Confirmed: it may start without the data that it had."
    return change(db, chat, actor, "start-empty", note, "start_empty = true", "wanted = 'run'")


def request_stop(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    # Asking again for a stop that is backing off tries it at once.
    where = "wanted = 'run' OR (wanted = 'stop' AND next_try_at IS NOT NULL)"
    return change(db, chat, actor, "stop", "", f"wanted = 'stop', {_ANEW}", where)


def request_purge(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    sets = f"wanted = 'purge', purge_confirmed_in = %(here)s, {_ANEW}"
    return change(db, chat, actor, "purge", "", sets, "true", here=database_identity(db))


def request_credential_removal(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    sets = f"wanted = 'stop', forget_credentials = true, {_ANEW}"
    return change(db, chat, actor, "stop", "The Agent was revoked.", sets, "wanted <> 'purge'")


def set_password(db: Db, chat: Chat, actor: Actor, sealed: str) -> Chat | None:
    return change(
        db, chat, actor, "new-password", "", "sealed_password = %(new)s", "true", new=sealed
    )


def take_down(db: Db, chat: Chat, actor: Actor, reason: str, wipe: bool) -> Chat | None:
    """Have the container removed before the next deploy, without waiting for a busy Genie.

    A chat that is not meant to run only has work to do if its volume must forget credentials.
    """
    wiping = "forget_credentials = forget_credentials OR %(wipe)s"
    sets = f"status = 'pending', evicting = true, {wiping}, {_ANEW}"
    live = "wanted = 'run' AND status <> 'stopped'"
    if changed := change(db, chat, actor, "restart", reason, sets, live, wipe=wipe):
        return changed
    sets = f"{wiping}, generation = generation + 1, attempts = 0, next_try_at = NULL"
    where = "%(wipe)s AND wanted <> 'purge' AND purged_generation <> generation"
    return change(db, chat, actor, "", "", sets, where, wipe=wipe)


def stamp_drift(db: Db, chat: Chat, actor: Actor, reason: str) -> Chat | None:
    """Ask for a redeploy. The short wait gathers a burst of edits into one deploy."""
    sets = """generation = generation + 1, attempts = 0, next_try_at = now() + %(wait)s,
              recovery_reason = %(note)s, recovery_action = 'redeploy', detail = '', log_tail = '',
              crash_looping = false, asleep = false,
              status = CASE status WHEN 'error' THEN 'pending' ELSE status END,
              drift_since = CASE status WHEN 'running' THEN coalesce(drift_since, now()) END"""
    wait = timedelta(seconds=settings().drift_gather_seconds)
    where = "wanted = 'run' AND status <> 'stopped'"
    return change(db, chat, actor, "drift", reason, sets, where, wait=wait)


def apply_now(db: Db, chat: Chat, actor: Actor) -> Chat | None:
    sets = "drift_since = NULL, next_try_at = NULL, detail = ''"
    return change(db, chat, actor, "apply-now", "", sets, "drift_since IS NOT NULL")


def retry(db: Db, chat: Chat, actor: Actor, reason: str) -> Chat | None:
    """Try a failed or waiting chat again, because something that it depends on was mended."""
    sets = """generation = generation + 1, attempts = 0, next_try_at = NULL, detail = '',
              status = CASE status WHEN 'error' THEN 'pending' ELSE status END"""
    where = "failed_generation = generation OR (attempts > 0 AND next_try_at IS NOT NULL)"
    return change(db, chat, actor, "retry", reason, sets, where)


def end_backoff(db: Db, chat: Chat) -> Chat | None:
    return change(
        db, chat, JOB, "", "", "next_try_at = now()", "attempts > 0 AND next_try_at > now()"
    )


# What jobs report


def mark_running(db: Db, chat: Chat, outcome: Outcome, image_tag: str) -> Chat | None:
    sets = """status = 'running', applied_generation = generation, started_at = now(),
              data_at = now(), moved_to = NULL, silent_since = NULL,
              next_try_at = NULL, drift_since = NULL, detail = '', log_tail = '', notice = %(note)s,
              probe_notice = %(probe_notice)s, probe_notice_since = now(), runtime_notice = '',
              recovery_reason = '', recovery_action = '', compose = %(compose)s,
              image_id = %(image_id)s, image_tag = %(image_tag)s, image_digest = %(digest)s,
              at_gateway = %(at_gateway)s, grant_given = %(grant_number)s"""
    facts = {
        "at_gateway": outcome.facts.get("at_gateway", []),
        "grant_number": chat.grant_number,
        "compose": outcome.facts["compose"],
        "image_id": outcome.facts["image_id"],
        "image_tag": image_tag,
        "probe_notice": STILL_ISSUING if STILL_ISSUING in outcome.notices else "",
        "digest": next(iter(outcome.facts["digests"]), ""),
    }
    notice = " ".join(each for each in outcome.notices if each != STILL_ISSUING)
    running = change(db, chat, JOB, "running", notice, sets, _CURRENT, **facts)
    timers.review_backups(db, chat.agent_id, chat.id)
    return running


def mark_stopped(db: Db, chat: Chat) -> Chat | None:
    sets = """status = 'stopped', applied_generation = generation, attempts = 0, next_try_at = NULL,
              forget_credentials = false, evicting = false, purge_confirmed_in = NULL,
              detail = '', at_gateway = '{}'"""
    if chat.wanted == "purge":
        sets += """, wanted = 'stop', purged_generation = generation, incomplete = false,
                   started_at = NULL, volume = '', data_problem = '', data_at = NULL,
                   moved_to = NULL"""
    elif chat.status == "running":
        sets += ", data_at = now()"
    if chat.asleep:
        sets += ", notice = '', probe_notice = '', log_tail = ''"
    kind = "purged" if chat.wanted == "purge" else "asleep" if chat.asleep else "stopped"
    return change(db, chat, JOB, kind, "", sets, _CURRENT)


def set_incomplete(db: Db, chat: Chat, incomplete: bool) -> Chat | None:
    sets = "incomplete = %(to)s, purged_generation = 0, data_at = now(), moved_to = NULL"
    return change(db, chat, JOB, "", "", sets, "true", to=incomplete)


def mark_moved(db: Db, chat: Chat, marquee_id: UUID) -> Chat | None:
    return change(db, chat, JOB, "", "", "moved_to = %(to)s", "wanted = 'stop'", to=marquee_id)


def set_volume(db: Db, chat: Chat, volume: str) -> Chat | None:
    """Record the volume that a run found in order. A purge since then has the last word."""
    sets = "volume = %(note)s, data_problem = '', start_empty = false"
    where = """purged_generation <= %(generation)s
               AND (volume <> %(note)s OR data_problem <> '' OR start_empty)"""
    return change(db, chat, JOB, "", volume, sets, where)


def note_data_problem(db: Db, chat: Chat, problem: str) -> Chat | None:
    """Record that the chat's volume is lost, unless it has been purged or replaced since."""
    where = """volume = %(volume)s AND purged_generation <= %(generation)s
               AND data_problem <> %(note)s"""
    sets = "data_problem = %(note)s"
    return change(db, chat, JOB, "data-missing", problem, sets, where, volume=chat.volume)


def mark_cleared_out(db: Db, chat: Chat) -> Chat | None:
    """Record that the old container or credentials are gone, so the deploy can go on."""
    kind = "credentials-removed" if chat.forget_credentials else "sessions-ended"
    return change(db, chat, JOB, kind, "", "forget_credentials = false, evicting = false", _CURRENT)


def mark_retrying(db: Db, chat: Chat, outcome: Outcome) -> Chat | None:
    sets = """attempts = attempts + 1, next_try_at = now() + %(wait)s,
              detail = %(note)s, log_tail = %(log_tail)s"""
    if chat.is_to_run:
        sets += ", status = 'pending', recovery_action = 'redeploy', drift_since = NULL"
    detail = _detail(outcome)
    return change(
        *(db, chat, JOB, "" if detail == chat.detail else "retrying", detail, sets),
        f"{_CURRENT} AND attempts = %(attempts)s",
        attempts=chat.attempts,
        wait=timedelta(seconds=backoff_seconds(chat.attempts)),
        log_tail=outcome.log_tail,
    )


def note_crash_loop(db: Db, chat: Chat) -> Chat | None:
    """Flag a chat that keeps crashing, once for the whole loop."""
    where = f"attempts >= {CRASHES_OF_A_LOOP} AND NOT crash_looping AND generation = %(generation)s"
    return change(db, chat, JOB, "crash-loop", "", "crash_looping = true", where)


def mark_failed(db: Db, chat: Chat, outcome: Outcome) -> Chat | None:
    sets = """status = 'error', failed_generation = generation, next_try_at = NULL,
              drift_since = NULL, detail = %(note)s, log_tail = %(log_tail)s, probe_notice = '',
              recovery_reason = '', recovery_action = ''"""
    return change(
        db, chat, JOB, "error", _detail(outcome), sets, _CURRENT, log_tail=outcome.log_tail
    )


def hold_back(db: Db, chat: Chat, waiting_for: str) -> Chat | None:
    note = f"A change is waiting for {waiting_for}."
    sets = "next_try_at = now() + %(wait)s, detail = %(note)s"
    return change(
        *(db, chat, JOB, "" if chat.detail == note else "waiting", note, sets),
        f"{_CURRENT} AND drift_since IS NOT NULL",
        wait=timedelta(seconds=settings().drift_gather_seconds),
    )


def move_to_slot(db: Db, chat: Chat, slot: int) -> Chat | None:
    note = f"{chat.project} belongs to someone else, so this chat is {slots.project_name(slot)}."
    return change(
        *(db, chat, JOB, "moved", note, "slot = %(slot)s, project = %(project)s"),
        f"{_CURRENT} AND compose = ''",
        slot=slot,
        project=slots.project_name(slot),
    )


def catch_up(db: Db, chat: Chat, host_generation: int) -> Chat | None:
    note = "The Marquee has seen later changes than this database, as after a restore."
    sets = "generation = %(host)s + 1"
    return change(db, chat, JOB, "caught-up", note, sets, _CURRENT, host=host_generation)


def purge_was_confirmed_here(db: Db, chat: Chat) -> bool:
    return chat.purge_confirmed_in == database_identity(db)


def withdraw_purge(db: Db, chat: Chat, why: str, host_generation: int = 0) -> Chat | None:
    """Turn a purge into a stop, because the data may be newer than the confirmation."""
    note = f"{why}, so the purge was not carried out. Confirm it again."
    sets = """wanted = 'stop', purge_confirmed_in = NULL, notice = %(note)s, next_try_at = NULL,
              generation = greatest(generation, %(host)s) + 1"""
    where = f"{_CURRENT} AND wanted = 'purge'"
    return change(db, chat, JOB, "purge-withdrawn", note, sets, where, host=host_generation)


def _detail(outcome: Outcome) -> str:
    return f"{outcome.step}: {outcome.reason}" if outcome.step else outcome.reason
