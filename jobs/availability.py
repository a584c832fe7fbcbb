"""A Marquee's funding, status and infrastructure state, and what their return sets going."""

from typing import Any
from uuid import UUID

from fleet import funding
from fleet.store import chats, events, marquees, transitions
from fleet.store.db import Db, transaction
from fleet.store.events import JOB, Actor
from fleet.store.marquees import Marquee


def change(db: Db, actor: Actor, marquee_id: UUID, **state: Any) -> Marquee:
    before = marquees.get(db, marquee_id, for_update=True)
    if all(getattr(before, name) == value for name, value in state.items()):
        return before
    after = marquees.set_state(db, marquee_id, **state)
    events.record(db, actor, "availability", marquee_id, f"Now {after.state.describe()}.")
    if after.state.operational and after.status == "active":
        retry_chats(db, actor, marquee_id, "The Marquee is available again.")
    return after


def retry_chats(db: Db, actor: Actor, marquee_id: UUID, reason: str) -> None:
    for chat in chats.on_marquee(db, marquee_id):
        transitions.retry(db, chat, actor, reason)


def refresh_funding(marquee: Marquee) -> Marquee:
    funded = funding.is_funded(marquee.funding_url, marquee.funded)
    if funded == marquee.funded:
        return marquee
    with transaction() as db:
        return change(db, JOB, marquee.id, funded=funded)
