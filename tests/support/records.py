"""Shorthand for what tests put in the database and read from it."""

import secrets
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg

from fleet.access.policy import Actor
from fleet.deploy.outcome import Outcome
from fleet.gateway.client import Call
from fleet.store import chats, events, marquees, runs, spend, transitions, users
from fleet.store.db import database_url, transaction
from jobs.actions import agents as agent_actions
from jobs.actions import chats as chat_actions
from jobs.actions import marquees as marquee_actions
from jobs.actions.edits import Edit
from jobs.actions.people import users as user_actions

USER = Actor("test", "admin")
PASSWORD = "a made-up password"
API_KEY = "sk-made-up-key-for-the-scripted-model"
DEPLOYED = Outcome(result="ok", facts={"compose": "", "image_id": "sha256:0", "digests": []})


def sql(query, *params):
    with transaction() as db:
        cursor = db.execute(query, params or None)
        return cursor.fetchall() if cursor.description is not None else None


def do(function, *arguments):
    with transaction() as db:
        return function(db, *arguments)


def commit_without_waiting_for_the_disk():
    """For a server that no test crashes."""
    with psycopg.connect(database_url(), autocommit=True) as db:
        db.execute("ALTER SYSTEM SET fsync = off")
        db.execute("SELECT pg_reload_conf()")


def delete_records(db):
    for table in (
        "routines",
        "timers",
        "tasks",
        "deliveries",
        "chats",
        "agents",
        "vault",
        "events",
        "runs",
        "incidents",
        "api_tokens",
        "backups",
        "copies",
        "leftovers",
        "sessions",
        "revisions",
        "spend",
        "prices",
    ):
        db.execute(f"DELETE FROM {table}")
    db.execute("DELETE FROM login_attempts; DELETE FROM users WHERE name <> 'admin'")
    db.execute("UPDATE users SET sealed_platform_key = NULL, role = 'admin'")


def add_user(name, role):
    return user_actions.add(USER, name, role, PASSWORD)


def admin_id():
    return do(users.named, "admin").id


def fresh(chat):
    return do(chats.get, chat.id)


def fresh_marquee(marquee):
    return do(marquees.get, marquee.id)


def kinds(subject):
    return [event.kind for event in reversed(do(events.latest, subject.id, 1000))]


def runs_of(subject):
    return do(runs.latest, subject.id, 1000)[::-1]


def add_agent(name="reviewer", by=USER, **given):
    """Takes an Agent's fields, and the other parts of an Edit, side by side."""
    parts = {key: given.pop(key) for key in list(given) if key in Edit.__dataclass_fields__}
    key = {} if "api_key" in parts.get("links", {}) else {"api_key": API_KEY}
    return agent_actions.add(
        by, Edit({"name": name, "provider": "claude-code", **key, **given}, **parts)
    )


def edit_agent(chat, **edit):
    return agent_actions.change(USER, chat.agent_id, Edit(**edit))


def add_marquee(name="mq1", **fields):
    """One that no worker will ever touch."""
    fields = {"name": name, "root_domain": f"{name}.test", "probe_address": "127.0.0.1", **fields}
    marquee = marquee_actions.add(USER, fields)
    # The address only has to be unique.
    query = "UPDATE marquees SET ssh_port = 2 + (SELECT count(*) FROM marquees) WHERE id = %s"
    sql(query, marquee.id)
    do(marquees.finish_setup, marquee, "ready", "")
    return fresh_marquee(marquee)


def pending_chat(marquee, name="reviewer", **fields):
    return chat_actions.start(USER, add_agent(name, **fields).id, marquee.id).chat


def running_chat(marquee, name="reviewer", **fields):
    return do(transitions.mark_running, pending_chat(marquee, name, **fields), DEPLOYED, "image")


def add_backup(chat, days_ago, volume=None):
    """Only its row. Returns its id."""
    backup_id, taken_at = secrets.token_hex(32), datetime.now(UTC) - timedelta(days_ago)
    sql(
        "INSERT INTO backups VALUES (%s, %s, 'reviewer', 'mq1', %s, 1, %s, %s)",
        *(backup_id, chat.agent_id, taken_at, chat.marquee_id, volume or chat.volume),
    )
    return backup_id


def add_call(chat, cost_usd, **fields):
    tokens = {"input": 1000, "cache_read": 0, "cache_write": 0, "output": 100}
    usual = {"id": uuid.uuid4(), "at": time.time(), "chat": chat.id, "agent": chat.agent_id}
    usual |= {"kind": "call", "task": "", "model": "unknown", "is_complete": True}
    usual |= {f"{name}_tokens": count for name, count in tokens.items()}
    do(spend.add, uuid.uuid4(), [Call(**usual | fields, cost_usd=cost_usd)])


def at_once(function, subjects):
    barrier = threading.Barrier(len(subjects))

    def call(subject):
        barrier.wait()
        return function(subject)

    with ThreadPoolExecutor(len(subjects)) as pool:
        return list(pool.map(call, subjects))
