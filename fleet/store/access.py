"""Ask the policy about stored Agents, and keep track of who could know a Genie's password."""

import dataclasses
from typing import Any, Literal
from uuid import UUID

from fleet.access.policy import Actor, Right, lesser
from fleet.errors import FleetError
from fleet.store import users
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


def permitted(db: Db, actor: Actor, right: Right, agents: list[Agent]) -> set[UUID]:
    """Return the ids of the Agents for which the actor has the right."""
    shared = _shared_with(db, actor)
    return {agent.id for agent in agents if actor.may(right, agent, agent.id in shared)}


def may(db: Db, actor: Actor, right: Right, agent: Agent) -> bool:
    return bool(permitted(db, actor, right, [agent]))


def check(db: Db, actor: Actor, right: Right, agent: Agent) -> None:
    actor.require(right, agent, agent.id in _shared_with(db, actor))


def lock_for_change(db: Db, actor: Actor, right: Right, agent_id: UUID) -> Agent:
    """Starts and purges take this lock too, so none slips past the caller's checks."""
    agent = get_agent(db, agent_id, "FOR UPDATE")
    check(db, actor, right, agent)
    if agent.status == "deleting":
        raise FleetError(f"{agent.name} is being deleted.")
    return agent


def may_read_log(db: Db, actor: Actor, subject_id: UUID) -> bool:
    """Whether the actor may read a run's log, which can hold a container's last lines."""
    query = "SELECT * FROM agents WHERE id = (SELECT agent_id FROM chats WHERE id = %s)"
    agents = many(db, Agent, query, [subject_id])
    return may(db, actor, Right.INSPECT, agents[0]) if agents else actor.may(Right.MARQUEES)


def _shared_with(db: Db, actor: Actor) -> set[UUID]:
    return set(column(db, "SELECT agent_id FROM teammates WHERE user_id = %s", [actor.user_id]))


def hold(db: Db, exclusively: bool) -> None:
    """Lock out changes of access until the transaction ends.

    A visit or an edit then never overlaps a loss of access, so nobody who was in is missed.
    """
    lock = "pg_advisory_xact_lock" if exclusively else "pg_advisory_xact_lock_shared"
    db.execute(f"SELECT {lock}(hashtext('genie-fleet access'))")


def admit(db: Db, actor: Actor) -> Actor:
    """Hold off losses of access, and return the actor with the role that they have now."""
    hold(db, exclusively=False)
    if actor.user_id is None:
        return actor
    return dataclasses.replace(actor, role=lesser(actor.role, users.get(db, actor.user_id).role))


def note_visit(db: Db, chat_id: UUID, user_id: UUID) -> None:
    db.execute("INSERT INTO visitors VALUES (%s, %s) ON CONFLICT DO NOTHING", [chat_id, user_id])


def note_edit(db: Db, agent_id: UUID, user_id: UUID) -> None:
    db.execute("INSERT INTO editors VALUES (%s, %s) ON CONFLICT DO NOTHING", [agent_id, user_id])


def note_password_read(db: Db, chat_id: UUID, token_id: UUID) -> None:
    query = "INSERT INTO password_readers VALUES (%s, %s) ON CONFLICT DO NOTHING"
    db.execute(query, [chat_id, token_id])


def take_exposed_by_users(db: Db) -> set[UUID]:
    """Return the chats whose password someone without access may know. Forget those editors."""
    visits = "SELECT user_id, agent_id, chat_id AS key FROM visitors JOIN chats ON id = chat_id"
    exposed = {chat_id for _, _, chat_id in _without_access(db, visits)}
    for user_id, agent_id, _ in _without_access(db, "SELECT *, '' AS key FROM editors"):
        db.execute("DELETE FROM editors WHERE (agent_id, user_id) = (%s, %s)", [agent_id, user_id])
        exposed.update(column(db, "SELECT id FROM chats WHERE agent_id = %s", [agent_id]))
    return exposed


def exposed_by_tokens(db: Db) -> set[UUID]:
    """Return the chats whose password was read by a token that is now revoked or expired."""
    query = """SELECT chat_id FROM password_readers WHERE token_id NOT IN
               (SELECT id FROM api_tokens WHERE coalesce(expires_at > now(), true))"""
    return set(column(db, query))


def clear_visits(db: Db, chat_id: UUID) -> None:
    for table in ("visitors", "password_readers"):
        db.execute(f"DELETE FROM {table} WHERE chat_id = %s", [chat_id])


def lapsed_links(db: Db) -> list[tuple[UUID, str]]:
    """List the Agent and field of each link that an entry's owner made before losing access."""
    links = """SELECT owner_id AS user_id, agent_id, field AS key
               FROM vault_links JOIN vault ON id = entry_id WHERE by_owner"""
    return [(agent_id, field) for _, agent_id, field in _without_access(db, links)]


def lapsed_routines(db: Db, tie: Literal["owner_id", "secret_holder_id"]) -> set[UUID]:
    """List the routines whose owner, or whoever was shown the secret, has lost access."""
    ties = f"SELECT {tie} AS user_id, agent_id, id AS key FROM routines"
    return {routine_id for _, _, routine_id in _without_access(db, ties)}


def _without_access(db: Db, ties: str) -> list[tuple[UUID, UUID, Any]]:
    """Filter a query of user_id, agent_id and key down to users who may not open that Agent."""
    rows = db.execute(
        f"""SELECT user_id, agent_id, key, role, owner_id,
                   (agent_id, user_id) IN (SELECT * FROM teammates)
            FROM ({ties}) AS ties JOIN users ON users.id = user_id
            JOIN agents ON agents.id = agent_id ORDER BY agent_id"""
    )
    return [
        (user_id, agent_id, key)
        for user_id, agent_id, key, role, owner_id, is_teammate in rows
        if Actor("", role, user_id).standing(owner_id, is_teammate) < Right.OPEN.standing
    ]
