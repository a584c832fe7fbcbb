"""Create, edit, revoke and delete Agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from fleet.agent_config import AgentConfig, FileName, Skill, check_limits
from fleet.errors import FleetError, NotFoundError
from fleet.genie_file import refuse_twins
from fleet.store import agents, attachments, chats, events, marquees, transitions, users
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.store.events import Actor
from fleet.validation import HttpUrlText, Input, plainly
from jobs import queues
from jobs.actions.chats import check_purge


class MountedFile(Input):
    name: FileName
    content: bytes | None = None
    url: HttpUrlText = ""


@dataclass(frozen=True)
class Edit:
    """Only what is named changes."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str | None] = field(default_factory=dict)  # None removes a variable
    skills: Sequence[Skill] = ()
    skills_enabled: Mapping[str, bool | None] = field(default_factory=dict)  # None removes one
    files: Sequence[MountedFile] = ()
    removed_files: Sequence[str] = ()


def add(actor: Actor, edit: Edit) -> Agent:
    config = _validated({"env": {}}, edit)
    with transaction() as db:
        owner = users.first(db)
        agent = agents.create(db, config, actor.user_id or (owner.id if owner else None))
        _attach(db, agent, edit)
        events.record(db, actor, "created", agent.id, agent.name)
    return agent


def change(actor: Actor, agent_id: UUID, edit: Edit) -> Agent:
    with transaction() as db:
        agent = _not_deleting(db, agent_id)
        before = agent.config()
        after = _validated(before.model_dump(), edit)
        if "api_key" in edit.fields and not after.api_key:
            raise FleetError("The API key is empty. To remove the key, revoke the Agent.")
        changed = [name for name, value in after if value != getattr(before, name)]
        new_login = "api_key" in edit.fields and agent.current_status != "authenticated"
        if new_login and "api_key" not in changed:
            changed.append("api_key")
        if changed:
            agent = agents.save(db, agent, after, new_login="api_key" in changed)
        changed += _attach(db, agent, edit)
        if changed:
            reason = f"Changed: {', '.join(changed)}."
            events.record(db, actor, "edited", agent.id, reason)
            for chat in chats.of_agent(db, agent.id):
                transitions.stamp_drift(db, chat, actor, reason)
    return agent


def revoke(actor: Actor, agent_id: UUID) -> None:
    with transaction() as db:
        agent = _not_deleting(db, agent_id)
        agents.wipe_credentials(db, agent_id, "revoked")
        events.record(db, actor, "revoked", agent_id, agent.name)
        affected = chats.of_agent(db, agent_id)
        for chat in affected:
            transitions.request_forget(db, chat, actor)
    for chat in affected:
        queues.enqueue_chat(chat.id)


def delete(actor: Actor, agent_id: UUID, confirmation: str) -> None:
    with transaction() as db:
        agent = agents.get(db, agent_id)
        hosts = [marquees.get(db, chat.marquee_id) for chat in chats.of_agent(db, agent_id)]
    check_purge(agent, confirmation, hosts)
    with transaction() as db:
        agents.get(db, agent_id, "FOR UPDATE")
        agents.wipe_credentials(db, agent_id, "deleting")
        events.record(db, actor, "delete", agent_id, agent.name)
        affected = chats.of_agent(db, agent_id)
        for chat in affected:
            transitions.request_purge(db, chat, actor)
    for chat in affected:
        queues.enqueue_chat(chat.id)


def finish_deletions() -> None:
    with transaction() as db:
        for agent in agents.finish_deletions(db):
            events.record(db, events.JOB, "deleted", agent.id, agent.name)


def _not_deleting(db: Db, agent_id: UUID) -> Agent:
    agent = agents.get(db, agent_id, "FOR UPDATE")
    if agent.status == "deleting":
        raise FleetError(f"{agent.name} is being deleted.")
    return agent


def _validated(current: dict[str, Any], edit: Edit) -> AgentConfig:
    env = {
        name: value for name, value in {**current["env"], **edit.env}.items() if value is not None
    }
    with plainly():
        return AgentConfig.model_validate({**current, **edit.fields, "env": env})


def _attach(db: Db, agent: Agent, edit: Edit) -> list[str]:
    """Returns what changed for the Genie."""
    refuse_twins("skills", [skill.name for skill in edit.skills])
    refuse_twins("mounted files", [file.name for file in edit.files])
    skills = [attachments.put_skill(db, agent.id, skill) for skill in edit.skills]
    names = {skill.name for skill in attachments.skills(db, agent.id)}
    for typed, enabled in edit.skills_enabled.items():
        if (name := typed.strip().lower()) not in names:
            raise NotFoundError(f"{agent.name} has no skill named {typed!r}.")
        if enabled is None:
            skills.append(attachments.remove_skill(db, agent.id, name))
        else:
            skills.append(attachments.enable_skill(db, agent.id, name, enabled))
    for name in edit.removed_files:
        if not attachments.remove_file(db, agent.id, name):
            raise NotFoundError(f"{agent.name} has no mounted file named {name!r}.")
    files = [attachments.put_file(db, agent.id, f.name, f.content, f.url) for f in edit.files]
    sizes = [file.size for file in attachments.files(db, agent.id)]
    check_limits(len(attachments.skills(db, agent.id)), sizes)
    return ["skills"] * any(skills) + ["mounted files"] * any([*files, *edit.removed_files])
