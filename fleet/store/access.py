"""Who may use an Agent and open its Genies: its owner, its teammates and the admins."""

from uuid import UUID

from fleet.errors import FleetError, ForbiddenError
from fleet.roles import Actor
from fleet.store.agents import Agent
from fleet.store.agents import get as get_agent
from fleet.store.db import Db, column, many
from fleet.store.users import User


def teammates(db: Db, agent_id: UUID) -> list[User]:
    query = """SELECT users.* FROM teammates JOIN users ON users.id = user_id
               WHERE agent_id = %s ORDER BY lower(name)"""
    return many(db, User, query, [agent_id])


def set_teammates(db: Db, agent_id: UUID, user_ids: set[UUID]) -> None:
    db.execute("DELETE FROM teammates WHERE agent_id = %s", [agent_id])
    db.execute("INSERT INTO teammates SELECT %s, unnest(%s::uuid[])", [agent_id, list(user_ids)])


def usable(db: Db, actor: Actor, agents: list[Agent]) -> set[UUID]:
    """The ids of those that this actor may use."""
    query = "SELECT agent_id FROM teammates WHERE user_id = %s"
    shared = set(column(db, query, [actor.user_id])) if actor.role == "operator" else set()
    return {agent.id for agent in agents if actor.owns(agent.owner_id) or agent.id in shared}


def may_use(db: Db, actor: Actor, agent: Agent) -> bool:
    return bool(usable(db, actor, [agent]))


def check_use(db: Db, actor: Actor, agent: Agent) -> None:
    actor.require("operator")
    if not may_use(db, actor, agent):
        raise ForbiddenError(
            f"Only the owner of {agent.name}, its teammates and admins can do that."
        )


def lock_for_change(db: Db, actor: Actor, agent_id: UUID) -> Agent:
    """Starts and purges take this lock too, so none slips past the caller's checks."""
    agent = get_agent(db, agent_id, "FOR UPDATE")
    check_use(db, actor, agent)
    if agent.status == "deleting":
        raise FleetError(f"{agent.name} is being deleted.")
    return agent


def check_ownership(actor: Actor, agent: Agent) -> None:
    actor.require("operator")
    if not actor.owns(agent.owner_id):
        raise ForbiddenError(f"Only the owner of {agent.name} and admins can do that.")


def note_visit(db: Db, chat_id: UUID, user_id: UUID) -> None:
    db.execute("INSERT INTO visitors VALUES (%s, %s) ON CONFLICT DO NOTHING", [chat_id, user_id])


def take_trespassed(db: Db) -> list[UUID]:
    """The chats that someone has been in who may no longer. Their visitors are forgotten."""
    return column(
        db,
        """WITH gone AS (DELETE FROM visitors WHERE chat_id IN (
               SELECT chat_id FROM visitors JOIN users ON users.id = user_id
               JOIN chats ON chats.id = chat_id JOIN agents ON agents.id = chats.agent_id
               WHERE role = 'viewer' OR (role = 'operator' AND owner_id IS DISTINCT FROM user_id
                   AND (agents.id, user_id) NOT IN (SELECT * FROM teammates))
           ) RETURNING chat_id) SELECT DISTINCT chat_id FROM gone""",
    )


def hold(db: Db, exclusively: bool) -> None:
    """A visit and a loss of access never overlap, so no visitor is missed."""
    lock = "pg_advisory_xact_lock" if exclusively else "pg_advisory_xact_lock_shared"
    db.execute(f"SELECT {lock}(hashtext('genie-fleet access'))")


def may_read_log(db: Db, actor: Actor, subject_id: UUID) -> bool:
    """A run's log can hold a container's last lines."""
    query = "SELECT * FROM agents WHERE id = (SELECT agent_id FROM chats WHERE id = %s)"
    return actor.role == "admin" or bool(usable(db, actor, many(db, Agent, query, [subject_id])))
