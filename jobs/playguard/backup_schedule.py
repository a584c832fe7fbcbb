"""Ask for the backups whose timers are due.

A timer says when to look. The backups so far say whether one is due, so one by hand counts too.
"""

import contextlib
from datetime import UTC, datetime, timedelta
from uuid import UUID

from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import concurrently
from fleet.settings import settings
from fleet.store import agents, copies, events, installation, overview, timers, turns
from fleet.store.db import Db, transaction
from fleet.store.events import PLAYGUARD
from fleet.store.timers import Timer
from jobs.actions import backups
from jobs.queue import lock
from jobs.rules import tasks as task_rules

RETRY = timedelta(hours=1)


def review_the_control_planes() -> None:
    """Have its next backup worked out again, since its interval is a setting of this process."""
    with transaction() as db:
        timers.put(db, "control-plane", installation.get(db).id, timers.now(db))


def request_due() -> None:
    with lock.held("backup-timers") as held:
        with transaction() as db:
            due = [each for each in timers.due(db) if held and each.kind != "routine"]
        concurrently(_ring, due, 16)


def _ring(timer: Timer) -> None:
    with transaction() as db:
        is_a_chats, now = timer.kind == "backup", timers.now(db)
        due_at = copies.next_backup(db, timer.subject_id, RETRY) if is_a_chats else _own_next(db)
        if due_at is None or due_at > now:
            timers.advance(db, timer, due_at)
            return
        # By then it has ended, or is still owed, or has to be asked for again.
        if not timers.advance(db, timer, now + timedelta(seconds=settings().upkeep_seconds)):
            return
    with contextlib.suppress(FleetError):
        if is_a_chats:
            _request(timer.subject_id, (now - due_at).total_seconds())
        else:
            _request_own()


def _own_next(db: Db) -> datetime | None:
    if not (hours := settings().control_plane_backup_hours):
        return None
    good, bad = (copies.last(db, installation.get(db).id, state) for state in ("done", "failed"))
    earliest = [good and good + timedelta(hours=hours), bad and bad + RETRY]
    return max(filter(None, earliest), default=datetime.min.replace(tzinfo=UTC))


def _request_own() -> None:
    with transaction() as db:
        # It holds the password of the Agents' backups, and matters from the first Agent on.
        is_wanted = agents.search(db, "", 0, 1) and not copies.owed(db, installation.get(db).id)
    if is_wanted:
        backups.back_up_control_plane(PLAYGUARD)


def _request(chat_id: UUID, seconds_late: float) -> None:
    """Ask for a backup. It freezes the Genie, which ends no task, so it waits only for a while."""
    with transaction() as db:
        genie = overview.get(db, chat_id)
        chat, is_copied = genie.chat, copies.owed(db, genie.agent.id)
    # An edit may wait for a task for days. Any other work is soon over.
    if is_copied or (chat.has_work and not chat.drift_since):
        return
    may_be_busy = chat.live and seconds_late < settings().drift_wait_seconds
    if may_be_busy and genie_client.activity(genie.endpoint, chat.password).busy:
        _say_that_it_waits(chat_id)
    else:
        backups.back_up(PLAYGUARD, chat_id)


def _say_that_it_waits(chat_id: UUID) -> None:
    since = datetime.now(UTC) - timedelta(seconds=settings().drift_wait_seconds)
    with transaction() as db:
        if not events.any_since(db, chat_id, ["backup-waiting"], since):
            named = task_rules.names(turns.under_way(db, [chat_id])) or "the Genie to be idle"
            events.record(db, PLAYGUARD, "backup-waiting", chat_id, f"It waits for {named}.")
