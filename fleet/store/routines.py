"""Routines. Whoever changes one, or its firings, holds its Agent's lock."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from psycopg import sql

from fleet.access import keys
from fleet.errors import FleetError, NotFoundError
from fleet.routines.config import SETTINGS, RoutineConfig
from fleet.store.db import Db, column, many, one, unique

_JOINED = """SELECT routines.*, agents.name AS agent, coalesce(marquees.name, '') AS marquee,
                    coalesce(users.name, '') AS owner
             FROM routines JOIN agents ON agents.id = agent_id
             LEFT JOIN marquees ON marquees.id = marquee_id
             LEFT JOIN users ON users.id = routines.owner_id"""
# The settings that are stored as they are, each in the column of its name.
PLAIN = tuple(name for name in SETTINGS if name not in ("agent", "marquee", "secret"))


@dataclass(frozen=True)
class Routine:
    id: UUID
    name: str
    agent_id: UUID
    agent: str
    marquee_id: UUID | None
    marquee: str
    owner_id: UUID | None
    owner: str
    prompt: str
    trigger: str
    cron: str
    time_zone: str
    label: str
    mention: str
    overlap: str
    pull_request: bool
    approval: str
    base: str
    budget_usd: float
    sealed_secret: str | None
    secret_holder_id: UUID | None
    paused: bool
    pause_reason: str
    failures: int

    @property
    def secret(self) -> str:
        return keys.decrypt(self.sealed_secret) if self.sealed_secret else ""

    def config(self) -> RoutineConfig:
        return RoutineConfig.model_construct(**{name: getattr(self, name) for name in SETTINGS})


def get(db: Db, routine_id: UUID) -> Routine:
    if routine := one(db, Routine, f"{_JOINED} WHERE routines.id = %s", [routine_id]):
        return routine
    raise NotFoundError("That routine does not exist.")


def find(db: Db, name: str) -> Routine | None:
    return one(db, Routine, f"{_JOINED} WHERE lower(routines.name) = lower(%s)", [name.strip()])


def named(db: Db, name: str) -> Routine:
    if routine := find(db, name):
        return routine
    raise NotFoundError(f"There is no routine named {name!r}.")


def every(db: Db) -> list[Routine]:
    return many(db, Routine, f"{_JOINED} ORDER BY lower(routines.name)")


def create(db: Db, **values: Any) -> Routine:
    query = sql.SQL("INSERT INTO routines ({}) VALUES ({}) RETURNING id").format(
        sql.SQL(", ").join(map(sql.Identifier, values)),
        sql.SQL(", ").join(map(sql.Placeholder, values)),
    )
    with unique(routines_name=_taken(values["name"])):
        return get(db, column(db, query.as_string(db), values)[0])


def change(db: Db, routine: Routine, **values: Any) -> Routine:
    sets = ", ".join(f"{name} = %({name})s" for name in values)
    with unique(routines_name=_taken(values.get("name", ""))):
        db.execute(f"UPDATE routines SET {sets} WHERE id = %(id)s", values | {"id": routine.id})
    return get(db, routine.id)


def remove(db: Db, routine: Routine) -> None:
    db.execute("DELETE FROM routines WHERE id = %s", [routine.id])


def _taken(name: str) -> FleetError:
    return FleetError(f"There is already a routine named {name!r}.", "name")
