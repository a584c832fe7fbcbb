"""A change to an Agent, and the parts of it that are skills and mounted files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import model_validator

from fleet.access.policy import Actor
from fleet.agents import limits
from fleet.agents.fields import FileName
from fleet.agents.mcp_config import McpServer
from fleet.agents.skills import Skill
from fleet.deploy import downloads
from fleet.deploy.genie_file import refuse_twins
from fleet.errors import Agreed, NotFoundError, at, require_consent
from fleet.genies.probes import concurrently
from fleet.store import attachments
from fleet.store.agents import Agent
from fleet.store.db import Db
from fleet.store.revisions import UNCHECKED, Seen
from fleet.support.validation import HttpUrlText, Input
from jobs.queries import waiting_rooms


class MountedFile(Input):
    name: FileName
    content: bytes | None = None
    url: HttpUrlText = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.content is None) != bool(self.url):
            raise ValueError("Give a mounted file either its content or a URL")
        return self


@dataclass(frozen=True)
class Edit:
    """A change to an Agent. What it does not name stays as it is."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str | None] = field(default_factory=dict)  # None removes a variable
    skills: Sequence[Skill] = ()
    skills_enabled: Mapping[str, bool | None] = field(default_factory=dict)  # None removes one
    files: Sequence[MountedFile] = ()
    removed_files: Sequence[str] = ()
    mcp_servers: Mapping[str, McpServer | None] = field(default_factory=dict)  # None removes one
    links: Mapping[str, str | None] = field(default_factory=dict)  # token: vault entry, or None
    confirm: str = ""  # the Agent's name, if the change costs backups
    seen: Seen = UNCHECKED
    agreed: Agreed = None


@dataclass(frozen=True)
class Attached:
    changed: list[str]  # fields, such as skills.NAME and files.NAME
    for_genies: list[str]  # the parts that running Genies must get


def check_urls(actor: Actor, files: Sequence[MountedFile], agreed: Agreed = None) -> None:
    """Try the files' URLs by the deploy's rules. Call it outside any transaction."""

    def preview(file: MountedFile) -> str:
        with at("files", file.name, "url"):
            return downloads.preview(file.name, file.url)

    limits.check_files([0] * len(files))
    if remote := [file for file in files if file.url]:
        with waiting_rooms.READS.place(actor.user_id):
            warnings = concurrently(preview, remote, 16)
        require_consent(agreed, " ".join(filter(None, warnings)))


def attach(db: Db, agent: Agent, edit: Edit) -> Attached:
    """Store the edit's skills and files."""
    # At once, before any of it is sent to the database.
    limits.check_skills(len(edit.skills), sum(skill.size for skill in edit.skills))
    limits.check_files([len(file.content or b"") for file in edit.files])
    enabled_before = _enabled(db, agent)
    with at("skills"):
        skills = _attach_skills(db, agent, edit)
    with at("files"):
        files = _attach_files(db, agent, edit)
    limits.check_skills(
        len(attachments.skills(db, agent.id)), attachments.skill_bytes(db, agent.id)
    )
    limits.check_files([file.size for file in attachments.files(db, agent.id)])
    parts = {"skills": skills & (enabled_before | _enabled(db, agent)), "mounted files": files}
    return Attached(
        [*(f"skills.{name}" for name in sorted(skills)), *(f"files.{n}" for n in sorted(files))],
        [part for part, names in parts.items() if names],
    )


def _enabled(db: Db, agent: Agent) -> set[str]:
    return {skill.name for skill in attachments.skills(db, agent.id) if skill.enabled}


def _attach_skills(db: Db, agent: Agent, edit: Edit) -> set[str]:
    refuse_twins("skills", [skill.name for skill in edit.skills])
    changed = {skill.name for skill in edit.skills if attachments.put_skill(db, agent.id, skill)}
    names = {skill.name for skill in attachments.skills(db, agent.id)}
    for typed, enabled in edit.skills_enabled.items():
        if (name := typed.strip().lower()) not in names:
            raise NotFoundError(f"{agent.name} has no skill named {typed!r}.")
        if enabled is None:
            attachments.remove_skill(db, agent.id, name)
        if enabled is None or attachments.enable_skill(db, agent.id, name, enabled):
            changed.add(name)
    return changed


def _attach_files(db: Db, agent: Agent, edit: Edit) -> set[str]:
    refuse_twins("mounted files", [file.name for file in edit.files])
    for name in edit.removed_files:
        if not attachments.remove_file(db, agent.id, name):
            raise NotFoundError(f"{agent.name} has no mounted file named {name!r}.")
    put = [
        f.name for f in edit.files if attachments.put_file(db, agent.id, f.name, f.content, f.url)
    ]
    return {*edit.removed_files, *put}
