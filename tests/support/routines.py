"""Shorthand for adding routines, setting them off, and reading what came of it."""

import hmac
import json

from fleet.store import agents, firings, routines, tasks
from jobs.actions import routines as actions
from jobs.routines import firing, forge_calls, webhooks
from tests.support.records import USER, do, sql

SECRET = "a made-up secret for a webhook"


def add_routine(chat, name="nightly", by=USER, **given):
    usual = {"name": name, "agent": do(agents.get, chat.agent_id).name, "prompt": "say Hello"}
    usual |= {"secret": SECRET} if "trigger" in given else {"cron": "0 3 1 1 *"}
    return actions.add(by, usual | given).routine


def fresh_routine(routine):
    return do(routines.get, routine.id)


def make_due(routine):
    query = "UPDATE timers SET due_at = clock_timestamp() WHERE subject_id = %s"
    sql(query, routine.id)


def ring(routine):
    """Let its next time come."""
    make_due(routine)
    firing.tick()


def firings_of(routine):
    return do(firings.latest, routine.id, 0, 10_000)[::-1]


def states(routine):
    return [each.state for each in firings_of(routine)]


def tasks_of(routine):
    ids = dict.fromkeys(each.task_id for each in firings_of(routine) if each.task_id)
    return [do(tasks.get, each) for each in ids]


def signature(body, secret=SECRET):
    return f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"


def deliver(routine, body, kind="", secret=SECRET):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return webhooks.receive(routine.id, body, signature(body, secret), kind)


def work_off(routine):
    """Do now what the tick and the forge's job would do, and skip their waits."""
    firing.tick()
    sql("UPDATE firings SET next_try_at = now()")
    forge_calls.call(str(routine.id))
