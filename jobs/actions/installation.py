"""What concerns the whole installation: its encryption keys and its notification channels."""

import uuid
from datetime import UTC, datetime

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.healing import notifications
from fleet.store import events, installation, resealing
from fleet.store.db import transaction
from jobs.queries import waiting_rooms


def add_key(actor: Actor) -> str:
    actor.require(Right.INSTALLATION)
    keys.add_first()
    _record(actor, "key-added", keys.ids()[0])
    return keys.ids()[0]


def rotate_keys(actor: Actor) -> int:
    actor.require(Right.INSTALLATION)
    moved = resealing.reseal()
    _record(actor, "keys-rotated", f"Secrets moved: {moved}.")
    return moved


def test_notifications(actor: Actor) -> dict[str, str]:
    """Returns each channel's problem, or an empty text."""
    actor.require(Right.INSTALLATION)
    if not notifications.channels():
        raise FleetError("No channel is set. Set GENIE_WEBHOOK_URL or GENIE_NOTIFY_URLS.")
    message = notifications.Message(
        *(uuid.uuid4().hex, "test", "test", "genie-fleet", "A test from genie-fleet"),
        *(f"Sent by {actor.name}.", datetime.now(UTC).isoformat()),
    )
    problems = {}
    for number, channel in enumerate(notifications.channels(), 1):
        try:
            with waiting_rooms.READS.place("notifications"):
                channel.send(message)
            problems[f"{number}: {channel.name}"] = ""
        except FleetError as error:
            problems[f"{number}: {channel.name}"] = str(error)
    return problems


def _record(actor: Actor, kind: str, detail: str) -> None:
    with transaction() as db:
        events.record(db, actor, kind, installation.get(db).id, detail)
