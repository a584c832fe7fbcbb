"""Spend, prices, and the names that an allow-list has refused."""

from typing import Any

import click

from fleet.spend.prices import Price, dollars
from fleet.store.spend import GROUPINGS
from geniectl import options, output, waiting
from geniectl.client import call
from geniectl.commands.genies import id_of

model_name = click.argument("model", type=options.TEXT)


@click.command()
@click.argument("name", type=options.TEXT, required=False)
@click.option("--by", type=click.Choice(GROUPINGS, case_sensitive=False), default="agent")
@click.option("--since", metavar="YYYY-MM-DD", help="By default, the first of the month.")
@click.option("--until", metavar="YYYY-MM-DD", help="The last day that counts. Days are in UTC.")
@click.option("--count", default=1000, show_default=True)
@options.as_json
def spend(name: str | None, by: str, **more: Any) -> None:
    """Sum up the tokens and the cost of one Agent or of all."""
    found = call("list_spend", agent=name, by=by, **more)
    if output.wants_json():
        return output.result(found)
    rows = [
        each | {"cost": _cost(each), "task": (each["task"] or "terminal")[:8]} for each in found
    ]
    keys = ["agent", "task"] if by == "task" else [by]
    counts = ("calls", "input_tokens", "cache_read_tokens", "output_tokens")
    return output.listing(rows, *keys, *counts, "cost")


def _cost(row: dict[str, Any]) -> str:
    said = [dollars(row["cost_usd"])]
    if row["unpriced_calls"] and row["cost_usd"] is not None:
        said.append(f"{row['unpriced_calls']} with no price")
    if row["incomplete_calls"]:
        said.append(f"{row['incomplete_calls']} incomplete")
    return ", ".join(said)


@click.group()
def price() -> None:
    """Set models' prices, in dollars for a million tokens."""


@price.command("ls")
@options.as_json
def list_prices() -> None:
    """List the prices that were set here. Other models have those of genai-prices."""
    rows = [{"model": model, **each} for model, each in call("list_prices").items()]
    output.listing(rows, "model", *Price.model_fields)


@price.command("set")
@model_name
@click.option("--input", required=True, metavar="USD")
@click.option("--output", required=True, metavar="USD")
@click.option("--cache-read", metavar="USD", help="By default, that of the input.")
@click.option("--cache-write", metavar="USD", help="By default, that of the input.")
@options.as_json
def set_price(model: str, **usd: str | None) -> None:
    """Set a model's price. Its calls that had no price get it too."""
    output.result(call("set_price", model=model, price=usd))


@price.command("rm")
@model_name
@options.as_json
def remove_price(model: str) -> None:
    """Go back to the library's price for a model."""
    output.result(call("remove_price", model=model))


@click.command()
@options.name
@options.on
@options.as_json
def refused(name: str, on: str | None) -> None:
    """List the names that the Agent's allow-list has kept a Genie from."""
    output.listing(call("list_refused_names", genie=id_of(name, on)), "name", "at")


@click.command()
@options.name
@click.argument("host", type=options.TEXT)
@options.wait
@options.as_json
def allow(name: str, host: str, wait: bool) -> None:
    """Add a host name to the allow-list of the Agent NAME."""
    agent_id = call("find_agent", name=name)["id"]
    output.result(call("allow_host", agent=agent_id, host=host))
    if wait:
        waiting.for_agent(agent_id)


COMMANDS = (spend, price, refused, allow)
