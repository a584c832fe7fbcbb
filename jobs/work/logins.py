"""The job that starts the short-lived container in which a provider's own login runs."""

import json
from uuid import UUID

from fleet.agents import login_files
from fleet.agents.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import agents, marquees, runs
from fleet.store.db import transaction
from jobs.ansible import playbooks
from jobs.ansible.inventory import unsafe


def name_of(attempt_id: str) -> str:
    return f"login-{attempt_id[:8]}"


def start(attempt_id: str, agent_id: str, marquee_id: str, password_hash: str) -> None:
    with transaction() as db:
        agent, marquee = agents.get(db, UUID(agent_id)), marquees.get(db, UUID(marquee_id))
    provider = PROVIDERS[agent.provider]
    login = login_files.login_of(provider)
    recipe = {
        "command": login.command,
        "path": login.path,
        "code_prompt": login.code_prompt,
        "menu": login.menu,
        "env": login.env,
        "settings": login.settings,
        "password_hash": password_hash,
        "seconds": settings().login_seconds,
    }
    variables = {
        "marquee_login_name": name_of(attempt_id),
        "marquee_login_image": agent.image or provider.image,
        "marquee_login_runtime_image": provider.image,
        "marquee_login_recipe": unsafe(json.dumps(recipe)),
    }
    with playbooks.session(marquee) as session:
        outcome = session.play("login", variables, seconds=settings().login_seconds)
    with transaction() as db:
        runs.record(db, UUID(attempt_id), "login", outcome, session.log)
