"""Ask for the backups that are due."""

import contextlib
from datetime import UTC, datetime, timedelta
from uuid import UUID

from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import concurrently
from fleet.settings import settings
from fleet.store import agents, copies, events, installation, overview, turns
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from jobs.actions import backups
from jobs.rules import tasks as task_rules

RETRY_HOURS = 1


def request_due() -> None:
    patience = timedelta(seconds=settings().drift_wait_seconds)
    with transaction() as db:
        due = copies.scheduled_chats(db, timedelta(hours=RETRY_HOURS), patience)
        this = installation.get(db).id
        good, bad = (copies.hours_since_last(db, this, state) for state in ("done", "failed"))
        # It holds the password of the Agents' backups, and matters from the first Agent on.
        is_wanted = agents.search(db, "", 0, 1) and not copies.owed(db, this)
    concurrently(_request, due, 16)
    hours = settings().control_plane_backup_hours
    is_due = (good is None or good >= hours) and (bad is None or bad >= RETRY_HOURS)
    if hours and is_wanted and is_due:
        with contextlib.suppress(FleetError):  # one is under way
            backups.back_up_control_plane(PLAYGUARD)


def _request(due: tuple[UUID, bool]) -> None:
    """Ask for a backup. It freezes the Genie, which ends no task, so it waits only for a while."""
    chat_id, overdue = due
    with contextlib.suppress(FleetError):
        with transaction() as db:
            genie = overview.get(db, chat_id)
        may_be_busy = genie.chat.live and not overdue
        if may_be_busy and genie_client.activity(genie.endpoint, genie.chat.password).busy:
            _say_that_it_waits(chat_id)
        else:
            backups.back_up(PLAYGUARD, chat_id)


def _say_that_it_waits(chat_id: UUID) -> None:
    since = datetime.now(UTC) - timedelta(seconds=settings().drift_wait_seconds)
    with transaction() as db:
        if not events.any_since(db, chat_id, ["backup-waiting"], since):
            named = task_rules.names(turns.under_way(db, [chat_id])) or "the Genie to be idle"
            events.record(db, PLAYGUARD, "backup-waiting", chat_id, f"It waits for {named}.")
