"""The sums of model calls, as the gateways' journals gave them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args
from uuid import UUID

from fleet.gateway.client import Call
from fleet.spend import budgets
from fleet.store.db import Db, column, many

By = Literal["agent", "owner", "model", "task", "day"]
GROUPINGS: tuple[By, ...] = get_args(By)
NO_TASK = UUID(int=0)
# Longer than a journal keeps what was collected from it.
IDS_KEPT = timedelta(days=200)
_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_SUMS = f"""coalesce(sum(calls), 0)::bigint AS calls,
    coalesce(sum(calls) FILTER (WHERE NOT is_priced), 0)::bigint AS unpriced_calls,
    coalesce(sum(incomplete_calls), 0)::bigint AS incomplete_calls,
    {", ".join(f"least(coalesce(sum({n}), 0), 1e18)::bigint AS {n}" for n in _COUNTS)},
    round(sum(cost_usd) FILTER (WHERE is_priced), 9)::float AS cost_usd"""
_AGENT = "agent_id, coalesce(min(agents.name), max(agent)) AS agent"
# What each grouping shows, and what it groups by.
_KEYS = {
    "agent": (_AGENT, "agent_id"),
    "owner": ("owner", "owner"),
    "model": ("spend.model", "spend.model"),
    "task": (f"{_AGENT}, nullif(task_id, '{NO_TASK}') AS task", "agent_id, task_id"),
    "day": ("day", "day"),
    "agent and model": (f"{_AGENT}, spend.model", "agent_id, spend.model"),
}


@dataclass(frozen=True)
class Sum:
    """The input includes the cached tokens. The cost is None if no call had a price."""

    calls: int = 0
    unpriced_calls: int = 0
    incomplete_calls: int = 0  # their answers broke off, so their tokens may be too few
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    # What it is the sum of. Only those of its grouping are set.
    agent_id: UUID | None = None
    agent: str | None = None
    owner: str | None = None
    model: str | None = None
    task: UUID | None = None
    day: date | None = None


def add(db: Db, journal: UUID, calls: Sequence[Call]) -> list[Call]:
    """Count the calls that were not counted before, and return those."""
    query = """INSERT INTO counted_calls (id) SELECT unnest(%s::uuid[])
               ON CONFLICT DO NOTHING RETURNING id"""
    unseen = set(column(db, query, [[each.id for each in calls]]))
    new = [each for each in calls if each.id in unseen]
    summed = ("calls", "incomplete_calls", *_COUNTS, "cost_usd")
    query = f"""
        INSERT INTO spend SELECT
            %(agent)s, %(day)s, %(task)s, %(model)s, %(journal)s, %(cost_usd)s::float IS NOT NULL,
            coalesce(min(users.name), ''), coalesce(min(agents.name), 'a deleted Agent'),
            1, (NOT %(is_complete)s)::int, {", ".join(f"%({name})s" for name in _COUNTS)},
            coalesce(%(cost_usd)s::float, 0)
        FROM agents LEFT JOIN users ON users.id = owner_id WHERE agents.id = %(agent)s
        ON CONFLICT ON CONSTRAINT spend_pkey
        DO UPDATE SET {", ".join(f"{n} = spend.{n} + excluded.{n}" for n in summed)}"""
    rows = [
        dict(each)
        | {"day": datetime.fromtimestamp(each.at, UTC).date(), "journal": journal}
        | {"task": each.task or NO_TASK}
        for each in new
    ]
    db.cursor().executemany(query, rows)
    return new


def summary(
    db: Db,
    by: By | Literal["agent and model"],
    since: date,
    until: date,
    agent_ids: Collection[UUID] | None = None,
    count: int | None = None,
) -> list[Sum]:
    """Sum these days up, both included. Days come in their order, and all else dearest first."""
    shown, grouped = _KEYS[by]
    query = f"""SELECT {shown}, {_SUMS} FROM spend LEFT JOIN agents ON agents.id = agent_id
                WHERE day BETWEEN %(since)s AND %(until)s
                  AND (%(agents)s::uuid[] IS NULL OR agent_id = ANY(%(agents)s))
                GROUP BY {grouped}
                ORDER BY {"" if by == "day" else "sum(cost_usd) DESC, "}{grouped} LIMIT %(count)s"""
    listed = None if agent_ids is None else list(agent_ids)
    return many(db, Sum, query, {"since": since, "until": until, "agents": listed, "count": count})


def of_tasks(db: Db, task_ids: Collection[UUID]) -> dict[UUID, Sum]:
    # By the Agent too, since a Genie could give its calls the id of another Agent's task.
    query = f"""SELECT task_id AS task, {_SUMS} FROM spend
                JOIN tasks ON (tasks.id, tasks.agent_id) = (task_id, spend.agent_id)
                WHERE task_id = ANY(%s::uuid[]) GROUP BY task_id"""
    return {each.task: each for each in many(db, Sum, query, [list(task_ids)]) if each.task}


def standings(db: Db, agent_id: UUID | None = None) -> dict[UUID, budgets.Standing]:
    """Say how the Agents that have a budget stand this month."""
    query = """SELECT id, budget_usd, (SELECT coalesce(sum(cost_usd), 0)::float FROM spend
                                       WHERE agent_id = agents.id AND day >= %s)
               FROM agents WHERE budget_usd > 0 AND coalesce(id = %s, true)"""
    rows = db.execute(query, [budgets.this_month(), agent_id])
    return {key: budgets.Standing(budget, spent) for key, budget, spent in rows}


def accounts(db: Db, marquee_id: UUID, journal: UUID | None) -> dict[str, dict[str, float | None]]:
    """List what a gateway cannot know itself: the spend elsewhere, and its open tasks' budgets."""
    elsewhere = """SELECT coalesce(sum(cost_usd), 0)::float FROM spend
                   WHERE spend.agent_id = agents.id AND journal IS DISTINCT FROM %(journal)s"""
    query = f"""
        SELECT agents.id || to_char(%(month)s, '/YYYY-MM'), ({elsewhere} AND day >= %(month)s), NULL
        FROM chats JOIN agents ON agents.id = agent_id
        WHERE marquee_id = %(marquee)s AND budget_usd > 0
        UNION ALL
        SELECT agents.id || '/' || tasks.id, ({elsewhere} AND task_id = tasks.id),
               coalesce(nullif(tasks.budget_usd, 0), task_budget_usd)
        FROM tasks JOIN chats ON chats.id = chat_id JOIN agents ON agents.id = tasks.agent_id
        WHERE marquee_id = %(marquee)s AND state IN ('queued', 'working', 'waiting')"""
    given = {"marquee": marquee_id, "journal": journal, "month": budgets.this_month()}
    rows = db.execute(query, given)
    return {account: {"elsewhere": usd, "budget": budget} for account, usd, budget in rows}


def prune(db: Db) -> None:
    db.execute("DELETE FROM counted_calls WHERE at < now() - %s", [IDS_KEPT])
