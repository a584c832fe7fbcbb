"""Stop or purge a project that outlived its chat."""

from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.genies import gate
from fleet.store import chats, events, leftovers, marquees
from fleet.store.db import Db, transaction
from fleet.store.leftovers import Leftover
from fleet.support.validation import confirms


def stop(actor: Actor, leftover_id: UUID) -> None:
    """Remove its container and its credentials, and keep its data."""
    actor.require(Right.MARQUEES)
    with transaction() as db:
        if (leftover := leftovers.lock(db, leftover_id)).wanted != "purge":
            _request(db, actor, leftover, "stop")


def purge(actor: Actor, leftover_id: UUID, confirmation: str) -> None:
    actor.require(Right.MARQUEES)
    actor.require(Right.PURGE)
    with transaction() as db:
        leftover = leftovers.lock(db, leftover_id)
        assert leftover.marquee_id
        if not confirms(confirmation, leftover.name):
            message = f"Nothing was deleted. To confirm, type its name: {leftover.name}"
            raise FleetError(message, "confirm")
        gate.check_funding(marquees.get(db, leftover.marquee_id).state)
        if chats.find(db, leftover.agent_id, leftover.marquee_id):
            raise FleetError(
                "Nothing was deleted: its Agent has a Genie on this Marquee again, and the data "
                "is that Genie's now. Purge it there."
            )
        _request(db, actor, leftover, "purge")


def _request(db: Db, actor: Actor, leftover: Leftover, wanted: str) -> None:
    assert leftover.marquee_id
    leftovers.request(db, leftover, wanted)
    detail = f"{leftover.project}, of {leftover.agent or 'an unknown Agent'}."
    events.record(db, actor, f"{wanted}-leftover", leftover.marquee_id, detail)
