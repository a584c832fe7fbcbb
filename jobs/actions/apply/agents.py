"""The section `agents` of a fleet file."""

from typing import Annotated, Any
from uuid import UUID

from pydantic import Base64Bytes, BeforeValidator, ConfigDict

from fleet.access.policy import Actor, Right
from fleet.agents.config import TOKENS
from fleet.agents.skills import PackedFile, PackedSkill, SkillName
from fleet.errors import FleetError, NotFoundError, at
from fleet.store import access, agents, attachments, chats, marquees, vault
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.support.validation import Input, plainly
from jobs.actions import agents as agent_actions
from jobs.actions import edits
from jobs.actions.apply.references import (
    A_PATH,
    A_SECRET,
    A_URL,
    Mapped,
    is_stored,
    nothing_stored,
    refuse_literals,
    resolved,
)
from jobs.actions.chats import apply_start, apply_stop
from jobs.actions.edits import Edit, MountedFile
from jobs.actions.people.sharing import apply_sharing


def _as_list(names: Any) -> Any:
    if not isinstance(names, str):
        return names
    return [names] if names else []


Names = Annotated[list[str], BeforeValidator(_as_list)]


class _Skill(Input):
    body: str | None = None
    files: tuple[PackedFile, ...] = ()
    stored: bool = False
    enabled: bool = True


class _File(Input):
    content: Base64Bytes | None = None
    url: Any = None
    stored: bool = False


class _AgentParts(Input):
    """Whatever is not named here is a field of AgentConfig. None leaves a part as it is."""

    model_config = ConfigDict(extra="allow")
    skills: Annotated[dict[SkillName, _Skill], Mapped] | None = None
    files: Annotated[dict[str, _File], Mapped] | None = None
    owner: str | None = None
    teammates: Names | None = None
    run_on: Names | None = None


def check_new_urls(actor: Actor, entries: dict[str, dict[str, Any]]) -> None:
    """Try the URLs of mounted files now, so that no lock waits for their servers."""
    for name, entry in entries.items():
        with at("agents", name):
            with plainly():
                parts = _AgentParts.model_validate(entry)
            given = {n: f for n, f in (parts.files or {}).items() if f.url and not is_stored(f.url)}
            if not given:
                continue
            with transaction() as db:
                known = _known_agent(db, actor, name)
                if known:
                    access.check(db, actor, Right.EDIT, known)
                else:
                    actor.require(Right.ADD)
                new = _attachments(db, actor, known, _AgentParts(files=given))["files"]
            edits.check_urls(actor, new)


def _known_agent(db: Db, actor: Actor, name: str) -> Agent | None:
    try:
        known = agents.named(db, name)
    except NotFoundError:
        return None
    access.check(db, actor, Right.INSPECT, known)
    return known


def apply(db: Db, actor: Actor, name: str, entry: dict[str, Any]) -> Agent:
    with plainly():
        parts = _AgentParts.model_validate(entry)
    given = dict(parts.model_extra or {})
    refuse_literals(given, TOKENS)
    known = _known_agent(db, actor, name)
    current = known.config().model_dump() if known else {}
    links = _links(db, actor, known, given, current)
    _forget_headers_of_moved_servers(given.get("mcp_servers"), current.get("mcp_servers", {}))
    fields = resolved(db, actor, given, current) | {"name": name}
    fields |= {key: {} for key in ("env", "mcp_servers") if fields.get(key) == ""}
    edit = Edit(fields, links=links, **_attachments(db, actor, known, parts))
    if known:
        agent = agent_actions.apply_edit(db, actor, known.id, edit)
    else:
        agent = agent_actions.create(db, actor, edit)
    with at("teammates"):
        apply_sharing(db, actor, agent.id, parts.teammates, None)
    apply_sharing(db, actor, agent.id, None, parts.owner)
    if parts.run_on is not None:
        with at("run_on"):
            _run_on(db, actor, agent, {marquees.named(db, each).id for each in parts.run_on})
    return agent


def _forget_headers_of_moved_servers(given: Any, stored: dict[str, dict[str, Any]]) -> None:
    """See to it that `{stored: true}` cannot take a server's token to another address."""
    for name, server in given.items() if isinstance(given, dict) else ():
        if name in stored and isinstance(server, dict) and not is_stored(server):
            url = server.get("url")
            if not is_stored(url) and url != stored[name]["url"]:
                del stored[name]["headers"]


def _links(
    db: Db, actor: Actor, known: Agent | None, given: dict[str, Any], current: dict[str, Any]
) -> dict[str, str | None]:
    """Takes the tokens out of `given`. A link that is there already is not made again."""
    linked = {x.field: x.entry for x in vault.links(db) if known and x.agent_id == known.id}
    moving = any(
        str(given.get(k, current.get(k))).lower() != current.get(k) for k in ("provider", "route")
    )
    links: dict[str, str | None] = {}
    for token in TOKENS:
        with at(token):
            if (source := given.pop(token, None)) == "":
                links[token] = None
            elif source and "vault" in source:
                if moving or linked.get(token, "").lower() != str(source["vault"]).lower():
                    links[token] = vault.take(db, actor, str(source["vault"])).name
            elif source:
                resolved(db, actor, source, current.get(token) or None, A_SECRET)
    return links


def _attachments(db: Db, actor: Actor, known: Agent | None, parts: _AgentParts) -> dict[str, Any]:
    old_skills = [each.name for each in attachments.skills(db, known.id)] if known else []
    old_files = {each.name: each for each in attachments.files(db, known.id)} if known else {}
    skills, files = [], []
    for name, skill in (parts.skills or {}).items():
        with at("skills", name), plainly():
            if skill.stored == (skill.body is not None):
                raise FleetError("Give a skill a path, a body, or `stored: true`.")
            if skill.stored and name not in old_skills:
                raise nothing_stored(A_PATH)
            if skill.body is not None:
                skills.append(PackedSkill(name=name, body=skill.body, files=skill.files).unpack())
    for name, file in (parts.files or {}).items():
        with at("files", name), plainly():
            old = old_files.get(name)
            if file.stored:
                resolved(db, actor, {"stored": True}, old, A_PATH)
                continue
            url = resolved(db, actor, file.url or "", (old and old.url) or None, A_URL)
            if not (old and url and url == old.url):
                files.append(MountedFile(name=name, content=file.content, url=url))
    enabled = {name: skill.enabled for name, skill in (parts.skills or {}).items()}
    return {
        "skills": skills,
        "skills_enabled": {} if parts.skills is None else dict.fromkeys(old_skills) | enabled,
        "files": files,
        "removed_files": [] if parts.files is None else list(old_files.keys() - parts.files.keys()),
    }


def _run_on(db: Db, actor: Actor, agent: Agent, marquee_ids: set[UUID]) -> None:
    """Start and stop the Agent's Genies to match the list.

    One that is meant to run and has failed is not retried, so a second apply changes nothing.
    """
    running = [chat for chat in chats.of_agent(db, agent.id) if chat.wanted == "run"]
    for chat in running:
        if chat.marquee_id not in marquee_ids:
            access.check(db, actor, Right.STOP, agent)
            apply_stop(db, chat, actor)
    for marquee_id in marquee_ids - {chat.marquee_id for chat in running}:
        apply_start(db, actor, agent.id, marquee_id)
