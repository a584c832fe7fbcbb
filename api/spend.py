"""Operations on spend and prices."""

from datetime import date
from typing import Annotated

from pydantic import Field

from api.operation import operation
from api.views import Done
from fleet.access.policy import Actor, Right
from fleet.spend import budgets
from fleet.spend.prices import Price
from fleet.store import agents, prices, spend
from fleet.store.db import snapshot, transaction
from jobs.actions import installation
from jobs.queries import spend as queries


@operation("GET /spend", Right.SEE)
def list_spend(
    actor: Actor,
    by: spend.By = "agent",
    agent: str = "",
    since: date | None = None,
    until: date | None = None,
    count: Annotated[int, Field(gt=0, le=100_000)] = 1000,
) -> list[spend.Sum]:
    """Sum up tokens and cost, by default from the start of this month. Days are in UTC."""
    since = since or (until.replace(day=1) if until else budgets.this_month())
    with snapshot() as db:
        agent_id = agents.named(db, agent).id if agent else None
        return queries.summary(db, actor, by, since, until or date.max, agent_id, count)


@operation("GET /prices", Right.MONITOR)
def list_prices(actor: Actor) -> dict[str, Price]:
    """List the prices that admins have set, in dollars for a million tokens."""
    with transaction() as db:
        return prices.every(db)


@operation("PUT /prices", Right.INSTALLATION)
def set_price(actor: Actor, model: str, price: Price) -> Done:
    """Set a model's price. Its calls that had no price get it too."""
    installation.set_price(actor, model, price.model_dump())
    return Done()


@operation("DELETE /prices", Right.INSTALLATION)
def remove_price(actor: Actor, model: str) -> Done:
    """Go back to the library's price for a model, if it has one."""
    installation.remove_price(actor, model)
    return Done()
