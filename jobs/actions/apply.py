"""Apply a fleet file. A dry run does all of it, and rolls back."""

import difflib
import secrets
from dataclasses import dataclass
from typing import Annotated, Any
from uuid import UUID

from pydantic import Base64Bytes, BeforeValidator, ConfigDict

from fleet.access.policy import Actor, Right
from fleet.agents.config import TOKENS
from fleet.agents.skills import PackedFile, PackedSkill, SkillName
from fleet.errors import FleetError, NotFoundError, at
from fleet.fleet_file import files as fleet_file
from fleet.marquees.config import SECRETS as MARQUEE_SECRETS
from fleet.store import access, agents, attachments, chats, marquees, vault
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.support.validation import Input, plainly
from jobs.actions import agents as agent_actions
from jobs.actions import edits
from jobs.actions import marquees as marquee_actions
from jobs.actions.chats import apply_start, apply_stop
from jobs.actions.edits import Edit, MountedFile
from jobs.actions.sharing import apply_sharing
from jobs.queries.export import Exporter

# YAML gives an empty text for a key with nothing after it.
Mapped = BeforeValidator(lambda value: {} if value == "" else value)

# What to write in place of `{stored: true}` when nothing is stored, as in a copy of an export.
A_SECRET = "Put it in the vault with `geniectl vault set NAME`, and write {vault: NAME}."
A_VALUE = "Write its value, or {vault: NAME}."
A_PATH = "Give its `path`. `export --to FOLDER` writes the files."
A_URL = "Write the URL, or {vault: NAME}. `export` leaves URLs out, as they can be signed."
ADVICE = {
    "env": f"{A_VALUE} `export` writes the values of the variables that `plain_env` names.",
    "mcp_servers": "Write the server's `command` or `url`, as in its mcpServers JSON.",
    "password": A_SECRET,
    **dict.fromkeys(MARQUEE_SECRETS, A_SECRET),
}


def _as_list(names: Any) -> Any:
    if not isinstance(names, str):
        return names
    return [names] if names else []


Names = Annotated[list[str], BeforeValidator(_as_list)]
Entries = Annotated[dict[str, Annotated[dict[str, Any], Mapped]], Mapped]


class _Document(Input):
    marquees: Entries = {}
    agents: Entries = {}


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


@dataclass(frozen=True)
class Applied:
    diff: str
    unlisted: list[str]  # what exists and is not in the file, and so was left alone
    marquees: list[str]
    agent_ids: list[UUID]


def apply(actor: Actor, document: dict[str, Any], dry_run: bool) -> Applied:
    actor.require_any(Right.EDIT, Right.ADD, Right.MARQUEES)
    with plainly():
        wanted = _Document.model_validate(document)
    listed = {section: [name.strip().lower() for name in entries] for section, entries in wanted}
    for section, names in listed.items():
        with at(section):
            if len(set(names)) < len(names):
                raise FleetError(f"Two {section} have the same name but for its case.")
    salt = secrets.token_bytes(16)
    scanned = _scan_new_hosts(actor, wanted.marquees)
    _check_new_urls(actor, wanted.agents)

    def lines(db: Db) -> list[str]:
        exporter = Exporter(db, actor, salt=salt)
        return fleet_file.dump(exporter.document(lambda s, n: n.lower() in listed[s])).splitlines()

    with transaction() as db:
        access.hold(db, exclusively=True)  # first, as sharing takes it before any Agent
        before = lines(db)
        for name, entry in wanted.marquees.items():
            with at("marquees", name):
                _apply_marquee(db, actor, name, entry, scanned.get(name, ""))
        agent_ids = []
        for name, entry in wanted.agents.items():
            with at("agents", name):
                agent_ids.append(_apply_agent(db, actor, name, entry).id)
        diff = "\n".join(difflib.unified_diff(before, lines(db), "stored", "wanted", lineterm=""))
        hosts = marquees.every(db) if actor.may(Right.MONITOR) else []
        seen = [each for each in agents.every(db) if actor.may(Right.SEE, each)]
        unlisted = [
            *(m.name for m in hosts if m.name.lower() not in listed["marquees"]),
            *(a.name for a in seen if a.name.lower() not in listed["agents"]),
        ]
        if dry_run:
            db.rollback()
    return Applied(diff, unlisted, list(wanted.marquees), agent_ids)


def _scan_new_hosts(actor: Actor, entries: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Get the host keys of new Marquees now, so that no lock waits for a host."""
    with transaction() as db:
        known = {name.lower() for name in marquees.names(db).values()}
    scanned = {}
    for name, entry in entries.items():
        if name.strip().lower() not in known:
            with at("marquees", name):
                actor.require(Right.MARQUEES)
                _refuse_literals(entry, MARQUEE_SECRETS)
                with transaction() as db:
                    server = {k: entry[k] for k in entry.keys() & marquee_actions.CONNECTION}
                    server = _resolved(db, actor, server, {})
                scanned[name] = marquee_actions.scan_host_key(server)
    return scanned


def _check_new_urls(actor: Actor, entries: dict[str, dict[str, Any]]) -> None:
    """Try the URLs of mounted files now, so that no lock waits for their servers."""
    for name, entry in entries.items():
        with at("agents", name):
            with plainly():
                parts = _AgentParts.model_validate(entry)
            given = {
                n: f for n, f in (parts.files or {}).items() if f.url and not _is_stored(f.url)
            }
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


def _is_stored(value: Any) -> bool:
    return _is_reference(value) and "stored" in value


def _known_agent(db: Db, actor: Actor, name: str) -> Agent | None:
    try:
        known = agents.named(db, name)
    except NotFoundError:
        return None
    access.check(db, actor, Right.INSPECT, known)
    return known


def _apply_marquee(db: Db, actor: Actor, name: str, entry: dict[str, Any], scanned: str) -> None:
    actor.require(Right.MARQUEES)
    known = next((m for m in marquees.every(db) if m.name.lower() == name.strip().lower()), None)
    current: dict[str, Any] = known.config().model_dump() if known else {"registries": ()}
    current["registries"] = {each["host"]: each for each in current["registries"]}
    _refuse_literals(entry, MARQUEE_SECRETS)
    fields = _resolved(db, actor, entry, current) | {"name": name}
    if "registries" in entry:
        with plainly(), at("registries"):
            logins = _Document.model_validate({"marquees": entry["registries"]}).marquees
            for host, login in logins.items():
                with at(host):
                    _refuse_literals(login, ("password",))
        fields["registries"] = [{**fields["registries"][host], "host": host} for host in logins]
    if known:
        marquee_actions.apply_change(db, actor, known.id, fields)
    else:
        marquee_actions.create(db, actor, fields, scanned)


def _apply_agent(db: Db, actor: Actor, name: str, entry: dict[str, Any]) -> Agent:
    with plainly():
        parts = _AgentParts.model_validate(entry)
    given = dict(parts.model_extra or {})
    _refuse_literals(given, TOKENS)
    known = _known_agent(db, actor, name)
    current = known.config().model_dump() if known else {}
    links = _links(db, actor, known, given, current)
    _forget_headers_of_moved_servers(given.get("mcp_servers"), current.get("mcp_servers", {}))
    fields = _resolved(db, actor, given, current) | {"name": name}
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
        if name in stored and isinstance(server, dict) and not _is_stored(server):
            url = server.get("url")
            if not _is_stored(url) and url != stored[name]["url"]:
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
                _resolved(db, actor, source, current.get(token) or None, A_SECRET)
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
                raise _nothing_stored(A_PATH)
            if skill.body is not None:
                skills.append(PackedSkill(name=name, body=skill.body, files=skill.files).unpack())
    for name, file in (parts.files or {}).items():
        with at("files", name), plainly():
            old = old_files.get(name)
            if file.stored:
                _resolved(db, actor, {"stored": True}, old, A_PATH)
                continue
            url = _resolved(db, actor, file.url or "", (old and old.url) or None, A_URL)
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


def _refuse_literals(entry: dict[str, Any], secret_keys: tuple[str, ...]) -> None:
    for key in secret_keys:
        with at(key):
            if entry.get(key) and not _is_reference(entry[key]):
                raise FleetError(
                    f"{key} is a secret. Put it in the vault, and write {{vault: NAME}}."
                )


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() in ({"vault"}, {"stored"})


def _resolved(db: Db, actor: Actor, value: Any, current: Any, advice: str = A_VALUE) -> Any:
    """Replace each {vault: NAME} and {stored: true} in the value by what it stands for."""
    if not isinstance(value, dict):
        return value
    if not _is_reference(value):
        resolved = {}
        for key, inner in value.items():
            with at(key):
                held = current.get(key) if isinstance(current, dict) else None
                resolved[key] = _resolved(db, actor, inner, held, ADVICE.get(key, advice))
        return resolved
    if "vault" in value:
        return vault.take(db, actor, str(value["vault"])).value
    if current is None:
        raise _nothing_stored(advice)
    return current


def _nothing_stored(advice: str) -> FleetError:
    return FleetError(
        f"Nothing is stored for this yet, so {{stored: true}} cannot keep it. {advice}"
    )
