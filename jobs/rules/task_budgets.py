"""A task's own budget: whether it can be kept, who may set it, and the warning before its end."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, NotFoundError, at
from fleet.gateway import destinations
from fleet.gateway.client import Call
from fleet.spend.budgets import WARN_AT, Standing
from fleet.store import access, agents, spend, tasks
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.store.tasks import Task
from jobs.rules import tasks as task_rules

NO_GATEWAY = "A budget could not be kept: no gateway serves its Genie, whose page says why."


def check(db: Db, actor: Actor, agent: Agent, usd: float) -> None:
    with at("budget_usd"):
        if usd and (why := destinations.why_no_budget(agent.config())):
            raise FleetError(why)
        if 0 < agent.task_budget_usd < usd:
            access.check(db, actor, Right.SPEND, agent)


def standing(task: Task, agent: Agent, spent: spend.Sum) -> Standing:
    return Standing(task.budget_usd or agent.task_budget_usd, spent.cost_usd or 0)


def note_calls(calls: Sequence[Call]) -> None:
    """Have the pages of these calls' tasks drawn again, and warn of a budget that gets low."""
    added: dict[tuple[UUID, UUID], float] = defaultdict(float)
    for call in calls:
        if call.task:
            added[call.agent, call.task] += call.cost_usd or 0
    for (agent_id, task_id), usd in added.items():
        with contextlib.suppress(NotFoundError), transaction() as db:
            if (task := tasks.get(db, task_id, lock=True)).agent_id == agent_id:
                _warn(db, tasks.change(db, task), usd)


def _warn(db: Db, task: Task, added: float) -> None:
    spent = spend.of_tasks(db, [task.id])[task.id]
    now = standing(task, agents.get(db, task.agent_id), spent)
    # One that is used up makes the task wait, which is told anyway.
    is_news = (
        now.is_low and not now.is_used_up and not Standing(now.budget, now.spent - added).is_low
    )
    if is_news and task.is_open:
        news = f"has used {WARN_AT:.0%} of its budget"
        task_rules.notify(db, task, "budget-low", news, f"It has spent {now}.")
