"""The page of a month's spend, and of the prices that admins have set."""

import contextlib
from dataclasses import dataclass
from datetime import date, timedelta
from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.gateway import destinations
from fleet.spend import budgets
from fleet.spend.prices import Price, dollars
from fleet.store import agents, prices, spend, tasks
from fleet.store.db import snapshot
from jobs.actions import installation
from jobs.queries import spend as queries
from panel.login import actor, needs
from panel.replies import done

pages = Blueprint("spend", __name__, url_prefix="/spend")
pages.add_app_template_filter(dollars, "dollars")
MOST_ROWS = 200


@dataclass(frozen=True)
class Bar:
    day: date
    spent: spend.Sum
    percent: float  # of the highest


@pages.get("")
@needs(Right.SEE)
def index() -> ResponseReturnValue:
    first, agent_id = _month(), request.args.get("agent", type=UUID)
    last = budgets.last_day(first)
    by: spend.By = next(
        (each for each in spend.GROUPINGS if each == request.args.get("by")), "agent"
    )
    with snapshot() as db:
        rows = queries.summary(db, actor(), by, first, last, agent_id, MOST_ROWS + 1)
        days = queries.summary(db, actor(), "day", first, last, agent_id, 31)
        agent = agents.get(db, agent_id) if agent_id else None
        return render_template(
            "spend.html",
            by=by,
            groupings=spend.GROUPINGS,
            month=first,
            earlier=first - timedelta(days=1),
            later=last + timedelta(days=1) if first < budgets.this_month() else None,
            rows=rows[:MOST_ROWS],
            more=len(rows) > MOST_ROWS,
            days=days,
            bars=_bars(days, first, last),
            agent=agent,
            why_uncounted=destinations.why_uncounted(agent.config()) if agent else "",
            standings=spend.standings(db, agent_id) if first == budgets.this_month() else {},
            existing={
                each.id for each in agents.with_ids(db, [r.agent_id for r in rows if r.agent_id])
            },
            task_ids=tasks.versions(db, [row.task for row in rows if row.task]),
            prices=prices.every(db),
        )


@pages.post("/prices")
@needs(Right.INSTALLATION)
def set_price() -> ResponseReturnValue:
    usd = {name: typed for name in Price.model_fields if (typed := request.form.get(name))}
    installation.set_price(actor(), request.form.get("model", ""), usd)
    return done("Saved. Its calls that had no price have it too.", ".index", by="model")


@pages.post("/prices/remove")
@needs(Right.INSTALLATION)
def remove_price() -> ResponseReturnValue:
    installation.remove_price(actor(), request.form.get("model", ""))
    return done("Removed. The calls so far keep their cost.", ".index", by="model")


def _month() -> date:
    with contextlib.suppress(ValueError):
        asked = date.fromisoformat(f"{request.args.get('month')}-01")
        return min(max(asked, date(2000, 1, 1)), budgets.this_month())
    return budgets.this_month()


def _bars(days: list[spend.Sum], first: date, last: date) -> list[Bar]:
    by_day = {each.day: each for each in days}
    highest = max([each.cost_usd or 0 for each in days], default=0) or 1
    sums = {
        day: by_day.get(day, spend.Sum())
        for day in (first.replace(day=n + 1) for n in range(last.day))
    }
    return [Bar(day, each, 100 * (each.cost_usd or 0) / highest) for day, each in sums.items()]
