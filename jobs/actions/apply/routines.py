"""The section `routines` of a fleet file."""

from typing import Any

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError
from fleet.store import access, agents, routines
from fleet.store.db import Db
from jobs.actions import routines as routine_actions
from jobs.actions.apply.references import refuse_literals, resolved


def apply(db: Db, actor: Actor, name: str, entry: dict[str, Any]) -> None:
    refuse_literals(entry, ("secret",))
    if known := routines.find(db, name):
        access.check(db, actor, Right.ROUTINE, agents.get(db, known.agent_id))
    given = dict(entry)
    if not isinstance(owner := given.pop("owner", ""), str):
        raise FleetError("Give a user's name.", "owner")
    current = {"secret": known.secret or None} if known else {}
    fields = resolved(db, actor, given, current) | {"name": name}
    if known:
        routine_actions.apply_change(db, actor, known.id, fields, owner)
    else:
        routine_actions.create(db, actor, fields, owner)
