"""Decide whether a Genie may make one more model call."""

import time
from typing import NamedTuple

from runtime.edge.gateway.grants import Grant
from runtime.edge.gateway.spend.journal import Journal, month_account, task_account
from runtime.edge.gateway.terms import Token


class Budget(NamedTuple):
    name: str
    usd: float
    account: str


def binding(journal: Journal, grant: Grant, token: Token) -> list[Budget]:
    month = month_account(grant.agent, time.time())
    found = [Budget("The Agent's budget for this month", grant.budget, month)]
    if token.task:
        account = task_account(grant.agent, token.task)
        # The token has the budget that the turn began with. The control plane's word is newer.
        told = journal.told_budget(account)
        usd = (token.task_budget or grant.task_budget) if told is None else told
        found.append(Budget("The task's budget", usd, account))
    return [each for each in found if each.usd]


def used_up(journal: Journal, budgets: list[Budget]) -> str:
    """Say which of them is used up, if one is."""
    over = (each for each in budgets if journal.spent(each.account) >= round(each.usd, 9))
    return next((f"{each.name}, ${each.usd:,.15g}, is used up." for each in over), "")
