"""A Marquee's funding, status and infrastructure state, and what their return sets going."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from fleet.access.policy import Actor
from fleet.errors import FleetError
from fleet.marquees import funding
from fleet.store import chats, copies, events, healing, marquees, transitions
from fleet.store.chats import Chat
from fleet.store.db import Db, transaction
from fleet.store.events import JOB
from fleet.store.marquees import Marquee


def change(db: Db, actor: Actor, marquee_id: UUID, **state: Any) -> Marquee:
    before = marquees.get(db, marquee_id, for_update=True)
    if all(getattr(before, name) == value for name, value in state.items()):
        return before
    after = marquees.set_state(db, marquee_id, **state)
    events.record(db, actor, "availability", marquee_id, f"Now {after.state.describe()}.")
    for chat in chats.on_marquee(db, marquee_id) if after.state.operational else []:
        if before.state.operational:
            transitions.end_backoff(db, chat)
        elif not healing.reactivate(db, chat, actor):
            transitions.retry(db, chat, actor, "The Marquee is available again.")
    return after


def switch(
    db: Db, actor: Actor, marquee_id: UUID, funded: bool | None = None, enabled: bool | None = None
) -> Marquee:
    """Set what an operator switches by hand. None leaves it as it is."""
    state: dict[str, Any] = {}
    if funded is not None:
        if marquees.get(db, marquee_id).funding_url:
            raise FleetError(
                "This Marquee's billing URL decides its funding. Remove the URL first."
            )
        state["funded"] = funded
    if enabled is not None:
        state["status"] = "active" if enabled else "disabled"
    return change(db, actor, marquee_id, **state)


def quiesce(db: Db, actor: Actor, marquee_id: UUID, silent: Sequence[Chat]) -> int:
    """Stop these chats, which did not answer, if the Marquee is unavailable. Count them."""
    # Under the lock, so that a Marquee's return cannot slip between the check and the stops.
    state = marquees.get(db, marquee_id, for_update=True).state
    # A backup freezes its Genie, and that silence proves nothing.
    if state.operational or any(c.kind == "backup" for c in copies.owed_on(db, marquee_id)):
        return 0
    reason = f"Stopped because its Marquee is unavailable ({state.describe()}). It returns with it."
    return sum(healing.quiesce(db, chat, actor, reason) is not None for chat in silent)


def retry_chats(db: Db, actor: Actor, marquee_id: UUID, reason: str) -> None:
    for chat in chats.on_marquee(db, marquee_id):
        transitions.retry(db, chat, actor, reason)


def refresh_funding(marquee: Marquee) -> Marquee:
    funded = funding.is_funded(marquee.funding_url, marquee.funded)
    if funded == marquee.funded:
        return marquee
    with transaction() as db:
        return change(db, JOB, marquee.id, funded=funded)
