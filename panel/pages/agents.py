"""Agent pages."""

from typing import Any
from uuid import UUID

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.agents.config import SETTINGS, TOKENS
from fleet.agents.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import (
    access,
    attachments,
    backups,
    chats,
    copies,
    leftovers,
    logins,
    marquees,
    overview,
    revisions,
    spend,
    users,
    vault,
)
from fleet.store import agents as stored
from fleet.store.db import Db, snapshot, transaction
from jobs.actions import agents
from jobs.actions.people import sharing
from jobs.queries.genies import copy_to_mention
from jobs.rules import tasks as task_rules
from panel import forms
from panel.login import actor, needs
from panel.pages import agent_form, starting
from panel.pages.backups import chosen_backups
from panel.replies import PAGE_SIZE, done, page_number

pages = Blueprint("agents", __name__, url_prefix="/agents")


@pages.get("")
@needs(Right.SEE)
def index() -> str:
    page = page_number()
    with transaction() as db:
        found = stored.search(db, request.args.get("q", ""), (page - 1) * PAGE_SIZE, PAGE_SIZE + 1)
        return render_template(
            "agents.html",
            agents=found[:PAGE_SIZE],
            page=page,
            more=len(found) > PAGE_SIZE,
            usable=access.permitted(db, actor(), Right.START, found),
            names={user.id: user.name for user in users.every(db)},
            providers=PROVIDERS,
            starts=starting.choices(db, found),
        )


@pages.get("/new")
@needs(Right.ADD)
def new() -> str:
    with transaction() as db:
        return render_template("agent_new.html", links={}, secrets_set=(), **_form(db, {}))


@pages.post("/new")
@needs(Right.ADD)
def add() -> ResponseReturnValue:
    agent = agents.add(actor(), agent_form.edit())
    return done(f"{agent.name} was added.", ".show", agent_id=agent.id)


@pages.get("/<uuid:agent_id>", defaults={"tab": "settings"})
@pages.get("/<uuid:agent_id>/<any(skills, files, backups, access):tab>")
@needs(Right.SEE)
def show(agent_id: UUID, tab: str) -> str:
    with snapshot() as db:
        agent = stored.get(db, agent_id)
        may_use = access.may(db, actor(), Right.OPEN, agent)
        return render_template(
            f"agent_{tab}.html" if may_use else "agent.html",
            tab=tab,
            agent=agent,
            may_use=may_use,
            standing=spend.standings(db, agent_id).get(agent_id),
            provider=PROVIDERS[agent.provider],
            version=revisions.version(db, agent_id),
            marquees=marquees.names(db),
            starts=starting.choices(db, [agent])[agent_id],
            backups=backups.of_agent(db, agent_id),
            genies=overview.of_agent(db, agent_id),
            **(_tab(db, agent, tab) if may_use else {}),
        )


@pages.post("/<uuid:agent_id>", defaults={"tab": "settings"})
@pages.post("/<uuid:agent_id>/<any(skills, files, backups):tab>")
@needs(Right.EDIT)
def change(agent_id: UUID, tab: str) -> ResponseReturnValue:
    with transaction() as db:
        before = revisions.version(db, agent_id), stored.get(db, agent_id).current_status
    agent = agents.change(actor(), agent_id, agent_form.edit())
    with transaction() as db:
        is_same = before == (revisions.version(db, agent_id), agent.current_status)
        waiting = any(chat.drift_since for chat in chats.of_agent(db, agent_id))
    notice = "Saved. Running Genies get it once they are idle." if waiting else "Saved."
    if is_same:
        notice = "Nothing had changed."
    return done(notice, ".show", agent_id=agent_id, tab=tab)


@pages.post("/<uuid:agent_id>/access")
@needs(Right.SHARE)
def share(agent_id: UUID) -> ResponseReturnValue:
    team, owner = forms.changed_ticks("teammate"), forms.changed("owner")
    notice = sharing.change_team(actor(), agent_id, team, owner, forms.seen())
    return done(f"Saved. {notice}".strip(), ".show", agent_id=agent_id, tab="access")


@pages.post("/<uuid:agent_id>/revoke")
@needs(Right.REVOKE)
def revoke(agent_id: UUID) -> ResponseReturnValue:
    agents.revoke(actor(), agent_id, forms.agreed())
    notice = "Revoked. Its Genies are stopping, and their data is kept."
    return done(notice, ".show", agent_id=agent_id)


@pages.post("/<uuid:agent_id>/delete")
@needs(Right.PURGE)
def delete(agent_id: UUID) -> ResponseReturnValue:
    notice = agents.delete(actor(), agent_id, request.form["confirm"], chosen_backups())
    return done(notice, ".index")


def _tab(db: Db, agent: stored.Agent, tab: str) -> dict[str, Any]:
    if tab == "skills":
        return {"skills": attachments.skill_previews(db, agent.id)}
    if tab == "files":
        return {"files": attachments.files(db, agent.id)}
    if tab == "backups":
        left_over = backups.of_deleted_agents(db) if actor().may(Right.GRANT) else []
        # The newest that counts for any of its Genies. A removal of backups concerns none.
        counting = [copy_to_mention(db, chat) for chat in chats.of_agent(db, agent.id)]
        jobs = [c for c in copies.latest(db, agent.id, 1) if c in counting or c.kind == "forget"]
        return {"jobs": jobs, "left_over": left_over, **_form(db, agent.plain)}
    if tab == "access":
        everyone = users.every(db)
        owner = next((user.name for user in everyone if user.id == agent.owner_id), "")
        return {
            "users": everyone,
            "owner": owner,
            "owners": ({} if owner else {"": "Nobody"}) | {u.name: u.name for u in everyone},
            "teammates": access.teammates(db, agent.id),
        }
    config = agent.config()
    return {
        "links": {link.field: link.entry for link in vault.links(db) if link.agent_id == agent.id},
        "secrets_set": [name for name in TOKENS if getattr(config, name)],
        "disabled_mcp_names": [name for name, each in config.mcp_servers.items() if each.disabled],
        "env_names": sorted(config.env),
        "mcp_names": sorted(config.mcp_servers),
        "not_deleted": leftovers.warning_for(db, agent.id),
        "open_tasks": task_rules.interruption_of_agent(db, agent.id),
        "logins": logins.of_agent(db, agent.id),
        **_form(db, agent.plain),
    }


def _form(db: Db, plain: dict[str, Any]) -> dict[str, Any]:
    return {
        "declared": SETTINGS,
        "values": forms.shown_settings(SETTINGS, plain),
        "narrowed": _providers_of_choices(),
        "entries": [each.name for each in vault.every(db) if each.is_open_to(actor())],
    }


def _providers_of_choices() -> dict[str, dict[str, list[str]]]:
    """For the choices that only some providers have, list those. With none, it is not offered."""
    providers = PROVIDERS.values()
    with_mana = [each.name for each in providers if each.takes_mana and settings().mana_url]
    routes = {route for each in providers for route in each.routes}
    return {
        "auth": {"mana": with_mana},
        "route": {
            name: [each.name for each in providers if name in each.routes] for name in routes
        },
    }
