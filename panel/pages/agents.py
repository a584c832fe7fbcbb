"""Agent pages."""

from typing import Any
from uuid import UUID

from flask import Blueprint, flash, g, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.agents.config import SETTINGS
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError, ForbiddenError, UnconfirmedError
from fleet.settings import settings
from fleet.store import (
    access,
    attachments,
    backups,
    copies,
    leftovers,
    logins,
    marquees,
    overview,
    users,
    vault,
)
from fleet.store import agents as stored
from fleet.store.db import Db, transaction
from jobs.actions import agents, sharing
from panel import setting_forms
from panel.login import actor, needs
from panel.pages import agent_form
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
            marquees=marquees.every(db),
        )


@pages.get("/new")
@needs(Right.ADD)
def new() -> str:
    with transaction() as db:
        return render_template("agent_new.html", **_form(db, {}, {}))


@pages.post("/new")
@needs(Right.ADD)
def add() -> ResponseReturnValue:
    try:
        agent = agents.add(actor(), agent_form.edit())
    except FleetError as error:
        flash(str(error), "problem")
        return new(), 400
    return done(f"{agent.name} was added.", ".show", agent_id=agent.id)


@pages.get("/<uuid:agent_id>", defaults={"tab": "settings"})
@pages.get("/<uuid:agent_id>/<any(skills, files, backups, access):tab>")
@needs(Right.SEE)
def show(agent_id: UUID, tab: str) -> str:
    with transaction() as db:
        agent = stored.get(db, agent_id)
        may_use = access.may(db, actor(), Right.OPEN, agent)
        return render_template(
            f"agent_{tab}.html" if may_use else "agent.html",
            tab=tab,
            agent=agent,
            may_use=may_use,
            provider=PROVIDERS[agent.provider],
            marquees=marquees.every(db),
            backups=backups.of_agent(db, agent_id),
            genies=overview.of_agent(db, agent_id),
            **(_tab(db, agent, tab) if may_use else {}),
        )


@pages.post("/<uuid:agent_id>", defaults={"tab": "settings"})
@pages.post("/<uuid:agent_id>/<any(skills, files, backups):tab>")
@needs(Right.EDIT)
def change(agent_id: UUID, tab: str) -> ResponseReturnValue:
    try:
        agents.change(actor(), agent_id, agent_form.edit())
    except ForbiddenError:
        raise
    except FleetError as error:
        flash(str(error), "problem")
        g.wants_confirmation = isinstance(error, UnconfirmedError)
        return show(agent_id, tab), 400
    notice = "Saved. Running Genies get the change once they are idle."
    if tab == "backups":
        notice = "Saved."
    return done(notice, ".show", agent_id=agent_id, tab=tab)


@pages.post("/<uuid:agent_id>/access")
@needs(Right.SHARE)
def share(agent_id: UUID) -> ResponseReturnValue:
    form = request.form
    notice = sharing.share(actor(), agent_id, form.getlist("teammate"), form.get("owner"))
    return done(f"Saved. {notice}".strip(), ".show", agent_id=agent_id, tab="access")


@pages.post("/<uuid:agent_id>/revoke")
@needs(Right.REVOKE)
def revoke(agent_id: UUID) -> ResponseReturnValue:
    agents.revoke(actor(), agent_id)
    notice = "Revoked. Its Genies are stopping, and their data is kept."
    return done(notice, ".show", agent_id=agent_id)


@pages.post("/<uuid:agent_id>/delete")
@needs(Right.PURGE)
def delete(agent_id: UUID) -> ResponseReturnValue:
    notice = agents.delete(actor(), agent_id, request.form["confirm"], chosen_backups())
    return done(notice[:1500], ".index")  # it travels in a cookie


def _tab(db: Db, agent: stored.Agent, tab: str) -> dict[str, Any]:
    if tab == "skills":
        return {
            "skills": attachments.enabled_skills(db, agent.id, and_the_others=True),
            "enabled": {each.name for each in attachments.skills(db, agent.id) if each.enabled},
        }
    if tab == "files":
        return {"files": attachments.files(db, agent.id)}
    if tab == "backups":
        left_over = backups.of_deleted_agents(db) if actor().may(Right.GRANT) else []
        jobs = copies.latest(db, agent.id, 1)
        return {"jobs": jobs, "left_over": left_over, **_form(db, agent.plain, {})}
    if tab == "access":
        return {"users": users.every(db), "teammates": access.teammates(db, agent.id)}
    config = agent.config()
    # As the form shows them, and as it was when it did.
    own = [link for link in vault.links(db) if link.agent_id == agent.id]
    links = {f"{kind}_{link.field}": link.entry for link in own for kind in ("link", "was")}
    return {
        "env_names": sorted(config.env),
        "mcp_names": sorted(config.mcp_servers),
        "not_deleted": leftovers.warning_for(db, agent.id),
        "logins": logins.of_agent(db, agent.id),
        **_form(db, agent.plain, links),
    }


def _form(db: Db, plain: dict[str, Any], links: dict[str, str]) -> dict[str, Any]:
    return {
        "declared": SETTINGS,
        "values": links | setting_forms.shown(SETTINGS, plain),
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
