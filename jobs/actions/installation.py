"""What concerns the whole installation: its encryption keys, prices and notification channels."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, NotFoundError, at
from fleet.healing import notifications
from fleet.spend.prices import ModelName, Price
from fleet.store import events, grants, installation, prices, resealing
from fleet.store.db import Db, transaction
from fleet.support.validation import plainly
from jobs.queries import waiting_rooms

MOST_PRICES = 500


class _Priced(Price):
    model: ModelName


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


def set_price(actor: Actor, model: str, usd: Mapping[str, Any]) -> None:
    actor.require(Right.INSTALLATION)
    with plainly():
        given = _Priced.model_validate({"model": model, **usd})
    price = Price(**given.model_dump(exclude={"model"}))
    with transaction() as db:
        if len(prices.every(db).keys() | {given.model}) > MOST_PRICES:
            raise FleetError(f"{MOST_PRICES} models have a price already. Remove one.", "model")
        prices.put(db, given.model, price)
        said = ", ".join(f"{name} ${each:g}" for name, each in price.in_full().items())
        _pass_prices_on(db, actor, "price-set", f"{given.model}: {said}.")


def remove_price(actor: Actor, model: str) -> None:
    actor.require(Right.INSTALLATION)
    with at("model"), plainly():
        name = TypeAdapter(ModelName).validate_python(model)
    with transaction() as db:
        if not prices.remove(db, name):
            raise NotFoundError(f"No price is set here for {name}.")
        _pass_prices_on(db, actor, "price-removed", name)


def _pass_prices_on(db: Db, actor: Actor, kind: str, detail: str) -> None:
    grants.raise_every_number(db)
    events.record(db, actor, kind, installation.get(db).id, detail)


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
