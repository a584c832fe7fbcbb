"""Ask for the backups that are due."""

import contextlib
from datetime import timedelta
from uuid import UUID

from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import concurrently
from fleet.settings import settings
from fleet.store import agents, copies, installation, overview
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from jobs.actions import backups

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
    """Ask for a backup. It freezes the Genie, so it waits a while for one that is busy."""
    chat_id, overdue = due
    with contextlib.suppress(FleetError):
        with transaction() as db:
            genie = overview.get(db, chat_id)
        may_be_busy = genie.chat.live and not overdue
        if not (may_be_busy and genie_client.activity(genie.endpoint, genie.chat.password).busy):
            backups.back_up(PLAYGUARD, chat_id)
