"""Operations on Agents and the vault."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Base64Bytes

from api import views
from api.operation import Version, operation, some_fields_of
from api.views import Done, GenieView, View
from fleet.access.policy import Actor, Right
from fleet.agents.config import TOKENS, AgentConfig
from fleet.agents.mcp_config import McpServer
from fleet.agents.skills import PackedSkill
from fleet.store import access, attachments, marquees, overview, revisions, users
from fleet.store import agents as stored
from fleet.store import vault as stored_vault
from fleet.store.db import Db, snapshot, transaction
from fleet.store.revisions import Seen
from fleet.support.validation import Input, plainly
from jobs.actions import agents, logins, vault
from jobs.actions.edits import Edit, MountedFile
from jobs.actions.people import sharing
from jobs.queries import waiting_rooms
from jobs.rules import tasks as task_rules


class FileUpload(Input):
    name: str
    content: Base64Bytes | None = None
    url: str = ""


class Change(Input):
    """Only what is named changes. A null removes that entry."""

    config: Annotated[dict[str, Any], some_fields_of(AgentConfig)] = {}
    env: dict[str, str | None] = {}
    mcp_servers: dict[str, McpServer | None] = {}
    links: dict[str, str | None] = {}
    skills: list[PackedSkill] = []
    skills_enabled: dict[str, bool | None] = {}
    files: list[FileUpload] = []
    removed_files: list[str] = []
    confirm: str = ""  # the Agent's name, if keeping fewer backups would delete some

    def edit(self, version: int | None = None) -> Edit:
        with plainly():
            unpacked: dict[str, Any] = {
                "skills": [skill.unpack() for skill in self.skills],
                "files": [MountedFile(**dict(file)) for file in self.files],
            }
        parts = dict(self) | unpacked
        return Edit(parts.pop("config"), **parts, seen=Seen(version))


class AgentView(View):
    id: UUID
    name: str
    provider: str
    status: str


class AgentDetail(AgentView):
    owner: str | None
    teammates: list[str]
    genies: list[GenieView]
    config: dict[str, Any] | None  # only for those who may use it, and without its secrets
    deploy_key: str  # its public half, if the repository is reached over SSH
    version: int
    interruption: str  # what a revoke would interrupt
    notice: str = ""


class EntryView(View):
    name: str
    changed_at: datetime
    shared: bool
    agents: list[str]
    version: int


class Rotated(View):
    agent_ids: list[UUID]


class LoginHandle(View):
    handle: str


@operation("GET /agents", Right.SEE)
def list_agents(actor: Actor) -> list[AgentView]:
    """List the Agents."""
    with transaction() as db:
        seen = [each for each in stored.every(db) if actor.may(Right.SEE, each)]
    return [AgentView.of(each, status=each.current_status) for each in seen]


@operation("GET /agent-named", Right.SEE)
def find_agent(actor: Actor, name: str) -> AgentDetail:
    """Find an Agent by its name."""
    with snapshot() as db:
        return _detail(db, actor, stored.named(db, name))


@operation("GET /agents/{agent}", Right.SEE)
def get_agent(actor: Actor, agent: UUID) -> AgentDetail:
    """Show an Agent."""
    with snapshot() as db:
        return _detail(db, actor, stored.get(db, agent))


@operation("POST /agents", Right.ADD)
def add_agent(actor: Actor, change: Change) -> AgentDetail:
    """Create an Agent."""
    return get_agent(actor, agents.add(actor, change.edit()).id)


@operation("PATCH /agents/{agent}", Right.EDIT)
def change_agent(actor: Actor, agent: UUID, change: Change, version: Version = None) -> AgentDetail:
    """Change an Agent. Its Genies are redeployed once idle, unless the gateway takes it."""
    return get_agent(actor, agents.change(actor, agent, change.edit(version)).id)


@operation("POST /agents/{agent}/deploy-key", Right.REVOKE)
def renew_deploy_key(actor: Actor, agent: UUID) -> AgentDetail:
    """Replace its deploy key. Add the new one to the repository, and remove the old one there."""
    agents.renew_deploy_key(actor, agent)
    return get_agent(actor, agent)


@operation("PUT /agents/{agent}/access", Right.SHARE, Right.GRANT)
def share_agent(
    actor: Actor,
    agent: UUID,
    teammates: list[str] | None = None,
    owner: str | None = None,
    version: Version = None,
) -> AgentDetail:
    """Name its teammates, or its owner. A Genie that someone loses access to is restarted."""
    notice = sharing.share(actor, agent, teammates, owner, Seen(version))
    return get_agent(actor, agent).model_copy(update={"notice": notice})


@operation("POST /agents/{agent}/allowed-hosts", Right.EDIT)
def allow_host(actor: Actor, agent: UUID, host: str) -> AgentDetail:
    """Add a host name to an Agent's allow-list. It takes effect at once."""
    agents.allow_host(actor, agent, host)
    return get_agent(actor, agent)


@operation("POST /agents/{agent}/revoke", Right.REVOKE)
def revoke_agent(actor: Actor, agent: UUID) -> AgentDetail:
    """Wipe an Agent's credentials and stop its Genies. Their data is kept."""
    agents.revoke(actor, agent)
    return get_agent(actor, agent)


@operation("DELETE /agents/{agent}", Right.PURGE)
def delete_agent(
    actor: Actor, agent: UUID, confirm: str = "", remove_backups: bool | list[str] = False
) -> Done:
    """Delete an Agent and its DATA. `confirm` is its name. `remove_backups` can list their ids."""
    return Done(notice=agents.delete(actor, agent, confirm, remove_backups))


@operation("PUT /agents/{agent}/logins/{marquee}", Right.EDIT)
def store_login(actor: Actor, agent: UUID, marquee: str, file: str) -> Done:
    """Give an Agent a CLI's credential file, for one Marquee."""
    logins.store(actor, agent, _marquee_id(marquee), file)
    return Done()


@operation("POST /agents/{agent}/logins/{marquee}", Right.EDIT)
def begin_login(actor: Actor, agent: UUID, marquee: str) -> LoginHandle:
    """Start the provider's own OAuth login."""
    return LoginHandle(handle=logins.begin(actor, agent, _marquee_id(marquee)))


@operation("POST /login-attempt", Right.EDIT)
def continue_login(actor: Actor, handle: str, code: str = "") -> logins.Progress:
    """Ask how an OAuth login is going, after sending it a code if one is given."""
    broker = logins.Broker(actor, handle)
    with waiting_rooms.READS.place(actor.user_id):
        if code:
            broker.send_code(code)
        return broker.poll()


@operation("DELETE /login-attempt", Right.EDIT)
def end_login(actor: Actor, handle: str) -> Done:
    """End an OAuth login's container."""
    with waiting_rooms.READS.place(actor.user_id):
        logins.Broker(actor, handle).close()
    return Done()


@operation("GET /vault", Right.VAULT)
def list_secrets(actor: Actor) -> list[EntryView]:
    """List the vault entries that you may link. No value can be read back."""
    with snapshot() as db:
        links = stored_vault.links(db)
        return [
            EntryView.of(
                each,
                agents=sorted({x.agent for x in links if x.entry_id == each.id}),
                version=revisions.version(db, each.id),
            )
            for each in stored_vault.every(db)
            if each.is_open_to(actor)
        ]


@operation("PUT /vault", Right.VAULT)
def put_secret(
    actor: Actor, name: str, value: str, shared: bool | None = None, version: Version = None
) -> Rotated:
    """Store or rotate a secret. Every operator may link, and so read, one that is shared."""
    linked = vault.put(actor, name, value, shared, Seen(version))
    return Rotated(agent_ids=[link.agent_id for link in linked])


@operation("DELETE /vault", Right.VAULT)
def remove_secret(actor: Actor, name: str, version: Version = None) -> Done:
    """Remove an entry that no Agent is linked to."""
    vault.remove(actor, name, Seen(version))
    return Done()


def _marquee_id(name: str) -> UUID:
    with transaction() as db:
        return marquees.named(db, name).id


def _detail(db: Db, actor: Actor, agent: stored.Agent) -> AgentDetail:
    actor.require(Right.SEE, agent)
    config = None
    if access.may(db, actor, Right.INSPECT, agent):
        whole = agent.config()
        config = whole.model_dump(mode="json", exclude=set(TOKENS)) | {
            "env": sorted(whole.env),
            "mcp_servers": sorted(whole.mcp_servers),
            "links": {x.field: x.entry for x in stored_vault.links(db) if x.agent_id == agent.id},
            "skills": {skill.name: skill.enabled for skill in attachments.skills(db, agent.id)},
            "files": {file.name: file.size for file in attachments.files(db, agent.id)},
        }
    return AgentDetail.of(
        agent,
        status=agent.current_status,
        owner=agent.owner_id and users.get(db, agent.owner_id).name,
        teammates=[user.name for user in access.teammates(db, agent.id)],
        genies=[views.of_genie(genie) for genie in overview.of_agent(db, agent.id)],
        config=config,
        deploy_key=agent.public_deploy_key if config else "",
        version=revisions.version(db, agent.id),
        interruption=task_rules.interruption_of_agent(db, agent.id),
        notice="",
    )
