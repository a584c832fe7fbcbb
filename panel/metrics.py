"""Prometheus metrics, read from the records at each scrape, so every panel gives the same."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest
from redis import RedisError

from fleet.healing.conditions import TITLES
from fleet.settings import MB
from fleet.spend import budgets
from fleet.spend.prices import Price
from fleet.store import agents, backups, chats, duties, incidents, marquees, runs, spend, tasks
from fleet.store.db import transaction
from fleet.tasks.states import STATES
from jobs.queue import queues

CONTENT_TYPE = CONTENT_TYPE_LATEST
STATUSES = ("pending", "running", "error", "stopped")


def render() -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> None:
        metric = Gauge(f"genie_{name}", meaning, labels.split(), registry=registry)
        for key, value in values.items():
            metric.labels(*(key if isinstance(key, tuple) else [key])).set(value)

    with transaction() as db:
        hosts, rounds = marquees.every(db), duties.every(db)
        counted = {(marquee_id, status): n for marquee_id, status, n in chats.counts(db)}
        everyone = agents.every(db)
        statuses = Counter(agent.current_status for agent in everyone)
        conditions = chats.conditions(db)
        by_state = tasks.counts(db, STATES)
        waits = {state: tasks.longest_wait(db, state) for state in ("queued", "waiting")}
        month = spend.summary(db, "agent and model", budgets.this_month(), date.max)
        limits = {each.name: each.budget_usd for each in everyone if each.budget_usd}
        newest = backups.newest_of_each(db)
        troubled, recent = incidents.open_counts(db), runs.of_the_last_hour(db)
    gauge(
        *("chats", "Chats by status.", "marquee status"),
        {(m.name, s): counted.get((m.id, s), 0) for m in hosts for s in STATUSES},
    )
    gauge(
        *("chats_not_answering", "Running chats that do not answer.", "marquee"),
        {m.name: conditions.get((m.id, "not-answering"), 0) for m in hosts},
    )
    gauge("agents", "Agents by the status of their credentials.", "status", statuses)
    gauge("tasks", "Tasks and asks by state.", "state", by_state)
    gauge("task_longest_wait_seconds", "Of the tasks that are in this state now.", "state", waits)
    spent, tokens, unpriced = _by_agent_and_model(month)
    gauge("month_spend_usd", "This month, of the calls with a price.", "agent model", spent)
    gauge("month_tokens", "This month. The input includes the cached.", "agent model kind", tokens)
    gauge("month_unpriced_calls", "This month.", "agent model", unpriced)
    gauge("month_budget_usd", "Of the Agents that have one.", "agent", limits)
    gauge("incidents", "Open incidents.", "kind", {k: troubled.get(k, 0) for k in TITLES})
    gauge(
        *("marquee_ready", "Whether it is set up, available and answering.", "marquee"),
        {m.name: m.condition == "ready" for m in hosts},
    )
    gauge(
        *("marquee_free_disk_bytes", "On Docker's disk, at the last look.", "marquee"),
        {m.name: m.free_disk_mb * MB for m in hosts if m.free_disk_mb is not None},
    )
    gauge(
        *("certificate_expiry_timestamp_seconds", "Of the certificate served.", "marquee"),
        {m.name: m.served_until.timestamp() for m in hosts if m.served_until},
    )
    gauge(
        *("duty_finished_timestamp_seconds", "When each Playguard job last ended.", "duty"),
        {each.name: each.finished_at.timestamp() if each.finished_at else 0 for each in rounds},
    )
    gauge(
        *("recent_runs", "Playbook runs that ended in the last hour.", "playbook result"),
        {(playbook, result): count for playbook, result, count, _ in recent},
    )
    gauge(
        *("recent_run_median_seconds", "Of those runs.", "playbook result"),
        {(playbook, result): seconds for playbook, result, _, seconds in recent},
    )
    gauge(
        *("backup_timestamp_seconds", "Of the last good backup.", "agent"),
        {each.agent: each.taken_at.timestamp() for each in newest.values()},
    )
    with contextlib.suppress(RedisError):
        waiting = {name: queues.queue(name).count for name in queues.QUEUES}
        gauge("queued_jobs", "Jobs that wait for a worker.", "queue", waiting)
    return generate_latest(registry)


def _by_agent_and_model(month: list[spend.Sum]) -> list[dict[Any, float]]:
    """Sum up cost, tokens and calls with no price. A deleted Agent may have another's name."""
    spent, tokens, unpriced = found = [defaultdict[Any, float](float) for _ in range(3)]
    for each in month:
        if each.cost_usd is not None:
            spent[each.agent, each.model] += each.cost_usd
        unpriced[each.agent, each.model] += each.unpriced_calls
        for kind in Price.model_fields:
            tokens[each.agent, each.model, kind] += getattr(each, f"{kind}_tokens")
    return list(found)
