"""Agents: the durable half of a Genie."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from fleet import keys
from fleet.agent_config import AgentConfig
from fleet.errors import NotFoundError
from fleet.store.db import Db, insert, many, one, unique, update

_PLAIN = set(AgentConfig.model_fields) - {"api_key", "env"}
Lock = Literal["", "FOR SHARE", "FOR UPDATE"]


@dataclass(frozen=True)
class Agent:
    id: UUID
    owner_id: UUID | None
    name: str
    provider: str
    status: str
    expires_at: datetime | None
    sealed_api_key: str | None
    sealed_env: str
    prompt: str
    model: str
    model_url: str
    approval: str
    image: str
    cpus: float
    memory_mb: int
    processes: int

    @property
    def current_status(self) -> str:
        """An expiry counts from its moment, whether or not it was stamped yet."""
        lapsed = self.expires_at is not None and self.expires_at <= datetime.now(UTC)
        return "expired" if lapsed and self.status == "authenticated" else self.status

    def config(self) -> AgentConfig:
        return AgentConfig.model_construct(
            **{name: getattr(self, name) for name in _PLAIN},
            api_key=keys.decrypt(self.sealed_api_key) if self.sealed_api_key else "",
            env=json.loads(keys.decrypt(self.sealed_env)),
        )


def get(db: Db, agent_id: UUID, lock: Lock = "") -> Agent:
    if agent := one(db, Agent, f"SELECT * FROM agents WHERE id = %s {lock}", [agent_id]):
        return agent
    raise NotFoundError("That Agent does not exist.")


def named(db: Db, name: str) -> Agent:
    if agent := one(
        db, Agent, "SELECT * FROM agents WHERE lower(name) = lower(%s)", [name.strip()]
    ):
        return agent
    raise NotFoundError(f"There is no Agent named {name!r}.")


def every(db: Db) -> list[Agent]:
    return many(db, Agent, "SELECT * FROM agents ORDER BY lower(name)")


def create(db: Db, config: AgentConfig, owner_id: UUID | None) -> Agent:
    status = "authenticated" if config.api_key else "pending"
    with unique({"agents_name": f"There is already an Agent named {config.name!r}."}):
        return insert(
            db, Agent, "agents", _columns(config) | {"owner_id": owner_id, "status": status}
        )


def save(db: Db, agent: Agent, config: AgentConfig, new_login: bool) -> Agent:
    login = {"status": "authenticated", "expires_at": None} if new_login else {}
    with unique({"agents_name": f"There is already an Agent named {config.name!r}."}):
        return update(db, Agent, "agents", agent.id, _columns(config) | login)


def wipe_credentials(db: Db, agent_id: UUID, status: Literal["revoked", "deleting"]) -> None:
    update(db, Agent, "agents", agent_id, {"sealed_api_key": None, "status": status})


def hold(db: Db, agent_id: UUID) -> None:
    """Make the Agent's starts wait for this transaction, if it still exists."""
    db.execute("SELECT FROM agents WHERE id = %s FOR UPDATE", [agent_id])


def expire(db: Db) -> list[Agent]:
    query = """UPDATE agents SET status = 'expired'
               WHERE status = 'authenticated' AND expires_at <= now() RETURNING *"""
    return many(db, Agent, query)


def finish_deletions(db: Db) -> list[Agent]:
    """Delete the rows of Agents whose every host has confirmed its purge."""
    done = many(
        db,
        Agent,
        """SELECT * FROM agents WHERE status = 'deleting' AND NOT EXISTS
           (SELECT FROM chats WHERE agent_id = agents.id AND wanted = 'purge') FOR UPDATE""",
    )
    for agent in done:
        db.execute(
            "DELETE FROM runs WHERE subject_id IN (SELECT id FROM chats WHERE agent_id = %s)",
            [agent.id],
        )
        db.execute("DELETE FROM chats WHERE agent_id = %s", [agent.id])
        db.execute("DELETE FROM agents WHERE id = %s", [agent.id])
    return done


def _columns(config: AgentConfig) -> dict[str, Any]:
    return config.model_dump(include=_PLAIN) | {
        "sealed_api_key": keys.encrypt(config.api_key) if config.api_key else None,
        "sealed_env": keys.encrypt(json.dumps(config.env)),
    }
