"""Agents: the durable half of a Genie."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from fleet.access import keys
from fleet.agents import git_urls
from fleet.agents.config import PLAIN, TOKENS, AgentConfig
from fleet.agents.mcp_config import McpServer
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError, NotFoundError
from fleet.marquees import ssh
from fleet.store import grants
from fleet.store.db import Db, insert, many, one, unique, update

Lock = Literal["", "FOR SHARE", "FOR UPDATE"]


@dataclass(frozen=True, init=False)
class Agent:
    """A row. Only the settings that the control plane itself acts on need to be listed here."""

    id: UUID
    owner_id: UUID | None
    status: str
    expires_at: datetime | None
    sealed_api_key: str | None
    sealed_env: str
    sealed_tokens: str | None
    sealed_mcp_servers: str | None
    sealed_deploy_key: str | None
    image_may_hold_keys: bool
    plain: dict[str, Any]  # every setting that is no secret, each from the column of its name

    name: str
    provider: str
    auth: str
    route: str
    model_url: str
    image: str
    github_installations: list[int]
    github_repositories: list[str]
    git_url: str
    approval: str
    tasks_at_once: int
    sleep_after_minutes: float
    backup_hours: float
    backups_kept: int
    budget_usd: float
    task_budget_usd: float
    allowed_hosts: list[str]

    def __init__(self, **row: Any) -> None:
        plain = {name: _as_declared(row[name]) for name in PLAIN}
        vars(self).update(row, plain=plain)

    @property
    def current_status(self) -> str:
        """The status, counting an expiry that Playguard has not stamped yet."""
        lapsed = self.expires_at is not None and self.expires_at <= datetime.now(UTC)
        return "expired" if lapsed and self.status == "authenticated" else self.status

    @property
    def obstacle(self) -> str:
        """Say why it cannot be started, and what to do. Empty if it can."""
        needs = {
            "api-key": "Give it an API key.",
            "oauth": "Log it in.",
            "mana": "Its owner needs a platform API key, on their Account page.",
        }[self.auth]
        if self.status == "revoked" and self.auth == "mana":
            needs = "Let it use its owner's platform key again."
        return {
            "pending": f"It cannot start yet. {needs}",
            "expired": f"Its credentials have expired. {needs}",
            "revoked": f"It was revoked. {needs}",
            "deleting": "It is being deleted.",
        }.get(self.current_status, "")

    @property
    def why_no_tasks(self) -> str:
        return PROVIDERS[self.provider].why_no_tasks(self.auth)

    @property
    def deploy_key(self) -> str:
        """The private half, while its repository is reached over SSH."""
        is_used = self.sealed_deploy_key and git_urls.ssh_host(self.git_url)
        return keys.decrypt(self.sealed_deploy_key or "") if is_used else ""

    @property
    def public_deploy_key(self) -> str:
        return self.deploy_key and ssh.public_half(self.deploy_key)

    def config(self) -> AgentConfig:
        values = self.plain | _opened(self.sealed_tokens)
        servers = _opened(self.sealed_mcp_servers)
        return AgentConfig.model_construct(
            **values,
            api_key=keys.decrypt(self.sealed_api_key) if self.sealed_api_key else "",
            env=_opened(self.sealed_env),
            mcp_servers={name: McpServer(**server) for name, server in servers.items()},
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


def with_ids(db: Db, agent_ids: list[UUID]) -> list[Agent]:
    return many(db, Agent, "SELECT * FROM agents WHERE id = ANY(%s::uuid[])", [agent_ids])


def search(db: Db, text: str, skip: int, count: int) -> list[Agent]:
    query = """SELECT * FROM agents WHERE strpos(lower(name || ' ' || provider), lower(%s)) > 0
               ORDER BY lower(name) OFFSET %s LIMIT %s"""
    return many(db, Agent, query, [text.strip(), skip, count])


def owned_by(db: Db, owner_id: UUID) -> list[Agent]:
    query = "SELECT * FROM agents WHERE owner_id = %s ORDER BY id FOR UPDATE"
    return many(db, Agent, query, [owner_id])


def create(db: Db, config: AgentConfig, owner_id: UUID | None) -> Agent:
    values = _columns(config) | {"owner_id": owner_id, "status": "pending"}
    with unique(agents_name=_taken(config.name)):
        return insert(db, Agent, "agents", values)


def save(db: Db, agent: Agent, config: AgentConfig) -> Agent:
    with unique(agents_name=_taken(config.name)):
        may_hold = agent.image_may_hold_keys and agent.image == config.image
        values = _columns(config) | {"image_may_hold_keys": may_hold}
        return update(db, Agent, "agents", agent.id, values)


def renew_deploy_key(db: Db, agent_id: UUID) -> Agent:
    return update(db, Agent, "agents", agent_id, {"sealed_deploy_key": keys.encrypt(ssh.new_key())})


def set_owner(db: Db, agent_id: UUID, owner_id: UUID) -> Agent:
    return update(db, Agent, "agents", agent_id, {"owner_id": owner_id})


def set_status(db: Db, agent: Agent, authenticated: bool, expires_at: datetime | None) -> Agent:
    if agent.status == "deleting" or (agent.status == "revoked" and not authenticated):
        return agent
    status = "authenticated" if authenticated else "pending"
    return update(db, Agent, "agents", agent.id, {"status": status, "expires_at": expires_at})


def wipe_credentials(db: Db, agent_id: UUID, status: Literal["revoked", "deleting"]) -> None:
    wiped = {"sealed_api_key": None, "sealed_tokens": None, "sealed_deploy_key": None}
    update(db, Agent, "agents", agent_id, wiped | {"status": status})
    grants.raise_number(db, agent_id)
    db.execute("DELETE FROM vault_links WHERE agent_id = %s", [agent_id])
    db.execute("DELETE FROM logins WHERE agent_id = %s", [agent_id])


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


def _taken(name: str) -> FleetError:
    return FleetError(f"There is already an Agent named {name!r}.", "name")


def _columns(config: AgentConfig) -> dict[str, Any]:
    values = config.model_dump(mode="json")
    tokens = {name: values[name] for name in TOKENS if name != "api_key"}
    return {name: values[name] for name in PLAIN} | {
        "sealed_api_key": keys.encrypt(config.api_key) if config.api_key else None,
        "sealed_env": keys.encrypt(json.dumps(config.env)),
        "sealed_tokens": keys.encrypt(json.dumps(tokens)),
        "sealed_mcp_servers": keys.encrypt(json.dumps(values["mcp_servers"])),
    }


def _as_declared(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _opened(sealed: str | None) -> dict[str, Any]:
    return dict(json.loads(keys.decrypt(sealed))) if sealed else {}
