"""The stored config as a fleet file. A secret goes by its vault name, or as `stored`."""

import base64
import hashlib
from collections.abc import Callable, Collection
from typing import Any

from fleet.access.policy import Actor, Right
from fleet.agents.config import TOKENS
from fleet.agents.skills import PackedSkill, Skill
from fleet.marquees.config import SECRETS as MARQUEE_SECRETS
from fleet.store import access, agents, attachments, chats, marquees, routines, users, vault
from fleet.store.agents import Agent
from fleet.store.db import Db
from fleet.store.marquees import Marquee
from fleet.store.routines import Routine


class Exporter:
    def __init__(self, db: Db, actor: Actor, content: bool = False, salt: bytes = b"") -> None:
        """With a salt, what is `stored` carries a digest, so that a diff shows when it changes."""
        self._db, self._actor, self._content, self._salt = db, actor, content, salt
        entries = [each for each in vault.every(db) if each.is_open_to(actor)]
        self._vault_names = {each.value: each.name for each in entries}
        self._links = vault.links(db)
        self._marquees = marquees.every(db)

    def document(self, only: Callable[[str, str], bool] = lambda *_: True) -> dict[str, Any]:
        listed = agents.every(self._db)
        usable = access.permitted(self._db, self._actor, Right.INSPECT, listed)
        hosts = self._marquees if self._actor.may(Right.MARQUEES) else []
        people = users.every(self._db) if self._actor.may(Right.USERS) else []
        usable -= {each.id for each in listed if each.status == "deleting"}
        sections = {
            "users": {
                each.name: {"role": each.role} | ({"subject": each.subject} if each.subject else {})
                for each in people
                if only("users", each.name)
            },
            "marquees": {m.name: self._marquee(m) for m in hosts if only("marquees", m.name)},
            "agents": {
                each.name: self._agent(each)
                for each in listed
                if each.id in usable and only("agents", each.name)
            },
            "routines": {
                each.name: self._routine(each)
                for each in routines.every(self._db)
                if each.agent_id in usable and only("routines", each.name)
            },
        }
        return {
            name: part for name, part in sections.items() if part or name in ("marquees", "agents")
        }

    def _routine(self, routine: Routine) -> dict[str, Any]:
        entry = routine.config().model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        if routine.secret:
            entry["secret"] = self._secret(routine.secret)
        return entry | ({"owner": routine.owner} if routine.owner else {})

    def _marquee(self, marquee: Marquee) -> dict[str, Any]:
        config = marquee.config()
        entry = config.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        entry |= {
            name: self._secret(entry[name].strip()) for name in MARQUEE_SECRETS if name in entry
        }
        if config.registries:
            entry["registries"] = {
                each.host: {"username": each.username, "password": self._secret(each.password)}
                for each in config.registries
            }
        return entry

    def _agent(self, agent: Agent) -> dict[str, Any]:
        db, config = self._db, agent.config()
        entry = config.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        entry |= {name: self._stored(entry[name]) for name in TOKENS if name in entry}
        entry |= {x.field: {"vault": x.entry} for x in self._links if x.agent_id == agent.id}
        disabled = {each.name for each in attachments.skills(db, agent.id) if not each.enabled}
        live = {chat.marquee_id for chat in chats.of_agent(db, agent.id) if chat.wanted == "run"}
        parts = {
            "env": {
                name: value if name in config.plain_env else self._secret(value)
                for name, value in sorted(config.env.items())
            },
            "mcp_servers": {
                n: self._stored(s.model_dump_json()) for n, s in sorted(config.mcp_servers.items())
            },
            "skills": {
                skill.name: self._skill(skill, disabled)
                for skill in attachments.enabled_skills(db, agent.id, and_the_others=True)
            },
            "files": {
                file.name: self._file(agent, file) for file in attachments.files(db, agent.id)
            },
            "owner": agent.owner_id and users.get(db, agent.owner_id).name,
            "teammates": [user.name for user in access.teammates(db, agent.id)],
            "run_on": [marquee.name for marquee in self._marquees if marquee.id in live],
        }
        return entry | {key: value for key, value in parts.items() if value}

    def _skill(self, skill: Skill, disabled: Collection[str]) -> dict[str, Any]:
        entry = PackedSkill.of(skill).model_dump(
            mode="json", exclude={"name"}, exclude_defaults=True
        )
        if skill.files and not self._content:
            entry = self._stored(repr(entry))
        return entry | ({"enabled": False} if skill.name in disabled else {})

    def _file(self, agent: Agent, file: attachments.StoredFile) -> dict[str, Any]:
        if file.url:
            return {"url": self._secret(file.url)}
        if not (self._content or self._salt):
            return self._stored("")
        content = attachments.file_content(self._db, agent.id, file.name)
        if self._content:
            return {"content": base64.b64encode(content).decode()}
        return self._stored(hashlib.sha256(content).hexdigest())

    def _secret(self, value: str) -> dict[str, Any]:
        name = self._vault_names.get(value)
        return {"vault": name} if name else self._stored(value)

    def _stored(self, value: str) -> dict[str, Any]:
        digest = hashlib.sha256(self._salt + value.encode()).hexdigest()[:8]
        return {"stored": digest if self._salt else True}
