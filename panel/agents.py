"""Agent pages."""

from pathlib import Path
from typing import Any
from uuid import UUID

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import FileStorage

from fleet import mcp_config, skills
from fleet.agent_config import TOKENS, AgentConfig
from fleet.errors import FleetError
from fleet.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import agents as stored
from fleet.store import attachments, logins, marquees, overview, vault
from fleet.store.db import Db, transaction
from fleet.validation import plainly
from jobs.actions import agents
from jobs.actions.agents import Edit, MountedFile
from panel.login import actor

pages = Blueprint("agents", __name__, url_prefix="/agents")
_FIELDS = set(AgentConfig.model_fields) - {"env", "mcp_servers"}
_DEFAULTS = {name: f.default for name, f in AgentConfig.model_fields.items() if not f.is_required()}


@pages.get("/new")
def new() -> str:
    with transaction() as db:
        return render_template("agent.html", **_form(db, _DEFAULTS))


@pages.post("/new")
def add() -> ResponseReturnValue:
    try:
        agent = agents.add(actor(), _edit())
    except FleetError as error:
        flash(str(error), "problem")
        return new(), 400
    return _back(agent.id, f"{agent.name} was added.")


@pages.get("/<uuid:agent_id>")
def show(agent_id: UUID) -> str:
    with transaction() as db:
        agent = stored.get(db, agent_id)
        return render_template(
            "agent.html",
            agent=agent,
            provider=PROVIDERS[agent.provider],
            env_names=sorted(agent.config().env),
            mcp_names=sorted(agent.config().mcp_servers),
            logins=logins.of_agent(db, agent_id),
            skills=attachments.skills(db, agent_id),
            files=attachments.files(db, agent_id),
            marquees=marquees.every(db),
            genies=[genie for genie in overview.every(db) if genie.agent.id == agent_id],
            **_form(db, vars(agent) | _links(db, agent_id)),
        )


@pages.post("/<uuid:agent_id>")
def change(agent_id: UUID) -> ResponseReturnValue:
    try:
        agents.change(actor(), agent_id, _edit())
    except FleetError as error:
        flash(str(error), "problem")
        return show(agent_id), 400
    return _back(agent_id, "Saved. Running Genies get the change once they are idle.")


@pages.post("/<uuid:agent_id>/revoke")
def revoke(agent_id: UUID) -> ResponseReturnValue:
    agents.revoke(actor(), agent_id)
    return _back(agent_id, "Revoked. Its Genies are stopping, and their data is kept.")


@pages.post("/<uuid:agent_id>/delete")
def delete(agent_id: UUID) -> ResponseReturnValue:
    agents.delete(actor(), agent_id, request.form["confirm"])
    flash("The Agent goes once every Marquee has confirmed its purge.", "notice")
    return redirect(url_for("genies.index"), 303)


def _form(db: Db, values: dict[str, Any]) -> dict[str, Any]:
    installations = {"github_installations": ", ".join(map(str, values["github_installations"]))}
    return {
        "values": values | installations | request.form.to_dict(),
        "providers": list(PROVIDERS.values()),
        "entries": vault.every(db),
        "offers_mana": bool(settings().mana_url),
    }


def _links(db: Db, agent_id: UUID) -> dict[str, str]:
    """As the form shows them, and as it was when it did."""
    own = [link for link in vault.links(db) if link.agent_id == agent_id]
    return {f"{kind}_{link.field}": link.entry for link in own for kind in ("link", "was")}


def _edit() -> Edit:
    form = request.form
    fields = {name: form[name] for name in _FIELDS if name in form}
    if not fields.get("api_key", "").strip():
        fields.pop("api_key", None)  # the form never shows the key, so empty means "as it is"
    limit = settings().max_file_bytes + 1
    with plainly():
        added = [
            skills.from_upload(f.read(limit), Path(f.filename or "")) for f in _uploads("skills")
        ]
        files = [
            MountedFile(name=f.filename or "", content=f.read(limit)) for f in _uploads("files")
        ]
    pasted = form.get("mcp_json", "").lstrip("\ufeff").strip()
    links = {name: form.get(f"link_{name}", "") for name in TOKENS}
    enabled = form.getlist("enabled_skill")
    return Edit(
        fields=fields,
        env={**dict.fromkeys(form.getlist("remove_env")), **_env(form.get("env_lines", ""))},
        skills=added,
        skills_enabled={
            **{name: name in enabled for name in form.getlist("known_skill")},
            **dict.fromkeys(form.getlist("remove_skill")),
        },
        files=files,
        removed_files=form.getlist("remove_file"),
        mcp_servers={
            **dict.fromkeys(form.getlist("remove_mcp")),
            **(mcp_config.parse(pasted) if pasted else {}),
        },
        links={
            name: entry for name, entry in links.items() if entry != form.get(f"was_{name}", "")
        },
    )


def _uploads(field: str) -> list[FileStorage]:
    return [upload for upload in request.files.getlist(field) if upload.filename]


def _env(lines: str) -> dict[str, str]:
    env = {}
    for number, line in enumerate(lines.replace("\r\n", "\n").split("\n"), 1):
        name, equals, value = line.partition("=")
        if equals:
            env[name] = value
        elif line.strip():
            raise FleetError(f"Environment, line {number}: write NAME=value.")
    return env


def _back(agent_id: UUID, message: str) -> ResponseReturnValue:
    flash(message, "notice")
    return redirect(url_for("agents.show", agent_id=agent_id), 303)
