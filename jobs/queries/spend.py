"""Read what was spent. Whoever may see an Agent may see that."""

from datetime import date
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.store import agents, spend
from fleet.store.db import Db


def summary(
    db: Db, actor: Actor, by: spend.By, since: date, until: date, agent_id: UUID | None, count: int
) -> list[spend.Sum]:
    actor.require(Right.SEE, agents.get(db, agent_id) if agent_id else None)
    if since > until:
        raise FleetError(f"The first day, {since}, is after the last, {until}.", "since")
    agent_ids = [agent_id] if agent_id else actor.scope.agents
    return spend.summary(db, by, since, until, agent_ids, count)
