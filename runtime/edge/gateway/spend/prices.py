"""What a call costs: by an admin's price, or else by the genai-prices library."""

import contextlib
from collections.abc import Mapping
from typing import Any

import genai_prices
from genai_prices import Usage

from runtime.edge.gateway.spend.usage import Meter

MILLION = 1_000_000
Overrides = Mapping[str, Mapping[str, float]]


def of_call(meter: Meter, asked: str, url: str, overrides: Overrides) -> tuple[str, float | None]:
    """Return the model to file the call under, and its cost in dollars if it has a price."""
    answered = meter.model[:200]
    for model in (asked, answered):
        if price := overrides.get(model.lower()):
            return model, _by_override(meter.usage, price)
    for model in filter(None, (answered, asked)):
        if (cost := _by_library(meter, model, url)) is not None:
            return model, cost
    return asked or answered, None


def _by_override(usage: Usage, price: Mapping[str, float]) -> float:
    counts = {name: float(usage.reported_value(f"{name}_tokens")) for name in price}
    counts["input"] = max(0, counts["input"] - counts["cache_read"] - counts["cache_write"])
    return sum(count * price[name] for name, count in counts.items()) / MILLION


def _by_library(meter: Meter, model: str, url: str) -> float | None:
    # Behind somebody's own proxy, only the model's name says whose it is.
    sellers: list[dict[str, Any]] = [{"provider_api_url": url}, {}]
    sellers += [{"provider_id": "openrouter"}] if "/" in model else []
    for seller in sellers:
        with contextlib.suppress(LookupError, ValueError):
            price = genai_prices.calc_price(meter.usage, model, price_context=meter.terms, **seller)
            return float(price.total_price)
    return None
