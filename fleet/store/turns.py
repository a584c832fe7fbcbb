"""A task's turns, each on its way from `stored` over `sent` and `accepted` to `collected`."""

from collections import Counter
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg import sql
from psycopg.types.json import Jsonb

from fleet.access import keys
from fleet.errors import NotFoundError
from fleet.store.db import Db, column, database_identity, many, one
from fleet.tasks.states import OPEN, State


@dataclass(frozen=True)
class Turn:
    id: UUID
    task_id: UUID
    number: int
    author_id: UUID | None
    fingerprint: str
    requested_in: str
    volume: str
    stage: str
    state: State
    cursor: int
    stored_bytes: int
    doing: str
    requests: list[dict[str, str]]
    answers: dict[str, dict[str, str]]
    cancelled_by: str
    silent_since: datetime | None
    used_up_budget: str

    @property
    def unanswered(self) -> list[dict[str, str]]:
        asks = self.state in OPEN and not self.cancelled_by
        return [each for each in self.requests if asks and each["id"] not in self.answers]


@dataclass(frozen=True)
class Stored:
    """A turn that has no Genie yet, with what placing it takes."""

    id: UUID
    task_id: UUID
    kind: str
    chat_id: UUID | None
    author_id: UUID | None
    requested_in: str
    detail: str
    budget_usd: float


# Without the prompt, which may be large.
_COLUMNS = ", ".join(f"turns.{each.name}" for each in fields(Turn))
_STORED = """turns JOIN tasks ON tasks.id = task_id WHERE stage = 'stored' AND NOT EXISTS (
                 SELECT FROM turns AS earlier WHERE earlier.task_id = tasks.id
                   AND earlier.number < turns.number AND earlier.stage <> 'collected'
                   AND chat_id IN (SELECT id FROM chats WHERE condition = 'running'))"""
_AT_A_GENIE = """turns JOIN tasks ON tasks.id = task_id JOIN chats ON chats.id = chat_id
                 WHERE stage IN ('sent', 'accepted')"""


def create(db: Db, task_id: UUID, number: int, prompt: str | None, **values: Any) -> Turn:
    values |= {"task_id": task_id, "number": number, "requested_in": database_identity(db)}
    values["sealed_prompt"] = prompt and keys.encrypt(prompt)
    query = sql.SQL(f"INSERT INTO turns ({{}}) VALUES ({{}}) RETURNING {_COLUMNS}").format(
        sql.SQL(", ").join(map(sql.Identifier, values)),
        sql.SQL(", ").join(map(sql.Placeholder, values)),
    )
    return many(db, Turn, query, values)[0]


def change(db: Db, turn: Turn, **values: Any) -> Turn:
    values = {k: Jsonb(v) if isinstance(v, dict | list) else v for k, v in values.items()}
    sets = ", ".join(f"{name} = %({name})s" for name in values)
    query = f"UPDATE turns SET {sets} WHERE id = %(id)s RETURNING {_COLUMNS}"
    return many(db, Turn, query, values | {"id": turn.id})[0]


def get(db: Db, turn_id: UUID) -> Turn:
    if turn := one(db, Turn, f"SELECT {_COLUMNS} FROM turns WHERE id = %s", [turn_id]):
        return turn
    raise NotFoundError("That task does not exist.")


def last(db: Db, task_id: UUID) -> Turn:
    query = f"SELECT {_COLUMNS} FROM turns WHERE task_id = %s ORDER BY number DESC LIMIT 1"
    if turn := one(db, Turn, query, [task_id]):
        return turn
    raise NotFoundError("That task does not exist.")


def state_of(db: Db, task_id: UUID, number: int) -> State:
    query = "SELECT state FROM turns WHERE (task_id, number) = (%s, %s)"
    found: State = column(db, query, [task_id, number])[0]
    return found


def with_key(db: Db, key: str) -> Turn | None:
    return one(db, Turn, f"SELECT {_COLUMNS} FROM turns WHERE key = %s", [key])


def exists(db: Db, any_id: UUID) -> bool:
    query = "SELECT true FROM turns WHERE id = %(id)s OR task_id = %(id)s LIMIT 1"
    return any(column(db, query, {"id": any_id}))


def prompts(db: Db, turn: Turn, most_bytes: int) -> list[tuple[UUID, str]]:
    """Return the prompts that lead up to this turn's, and that. Cancelled ones are left out."""
    rows = db.execute(
        """SELECT id, sealed_prompt, text FROM (
               SELECT turns.id, number, sealed_prompt, coalesce(text, '') AS text,
                      sum(octet_length(text) + (
                          SELECT coalesce(sum(octet_length(text)), 0) FROM task_events
                          WHERE (task_id, turn, kind) = (turns.task_id, number, 'payload')
                      )) OVER (ORDER BY number DESC) AS total
               FROM turns LEFT JOIN task_events AS said
                   ON (said.task_id, said.turn, kind) = (turns.task_id, number, 'prompt')
               WHERE turns.task_id = %(task)s AND number <= %(number)s AND state <> 'cancelled'
           ) AS found WHERE number = %(number)s OR (total <= %(most)s AND text <> '')
           ORDER BY number""",
        {"task": turn.task_id, "number": turn.number, "most": most_bytes},
    )
    return [(key, keys.decrypt(sealed) if sealed else text) for key, sealed, text in rows]


def payloads(db: Db, turn_ids: list[UUID]) -> dict[UUID, str]:
    query = """SELECT turns.id, text FROM turns JOIN task_events AS said
                   ON (said.task_id, said.turn, kind) = (turns.task_id, number, 'payload')
               WHERE turns.id = ANY(%s::uuid[])"""
    return dict(db.execute(query, [turn_ids]).fetchall())


def agents_with_stored(db: Db) -> list[UUID]:
    return column(db, f"SELECT DISTINCT agent_id FROM {_STORED}")


def stored(db: Db, agent_id: UUID) -> list[Stored]:
    """List the turns to place, oldest first. One waits while an earlier one is being collected."""
    query = f"""SELECT turns.id, task_id, kind, chat_id, turns.author_id, requested_in, detail,
                       budget_usd
                FROM {_STORED} AND agent_id = %s ORDER BY turns.created_at"""
    return many(db, Stored, query, [agent_id])


def load(db: Db, agent_id: UUID) -> Counter[tuple[UUID, str]]:
    """Count the open turns that each of the Agent's Genies has, by the kind of their task."""
    query = f"""SELECT chat_id, kind FROM {_AT_A_GENIE}
                AND tasks.agent_id = %s AND turns.state = ANY(%s)"""
    return Counter(db.execute(query, [agent_id, list(OPEN)]))


def any_waits_for_a_budget(db: Db, agent_id: UUID) -> bool:
    query = f"""SELECT true FROM {_AT_A_GENIE} AND tasks.agent_id = %s
                AND turns.state = 'waiting' AND used_up_budget <> '' LIMIT 1"""
    return any(column(db, query, [agent_id]))


def under_way(db: Db, chat_ids: list[UUID]) -> list[Turn]:
    query = f"""SELECT {_COLUMNS} FROM {_AT_A_GENIE} AND chat_id = ANY(%s::uuid[])
                AND turns.state = ANY(%s) ORDER BY turns.created_at"""
    return many(db, Turn, query, [chat_ids, list(OPEN)])


def to_collect(db: Db) -> list[UUID]:
    return column(db, f"SELECT turns.id FROM {_AT_A_GENIE} AND status <> 'stopped'")


def without_a_genie(db: Db) -> list[Turn]:
    """List the open turns whose Genie has stopped, or has failed and is silent."""
    query = f"""SELECT {_COLUMNS} FROM {_AT_A_GENIE} AND turns.state = ANY(%s)
                AND (status = 'stopped' OR (status = 'error' AND turns.silent_since IS NOT NULL))
                AND (stage = 'accepted' OR kind = 'ask' OR cancelled_by <> ''
                     OR tasks.detail NOT LIKE 'Waiting for a start%%')"""
    return many(db, Turn, query, [list(OPEN)])
