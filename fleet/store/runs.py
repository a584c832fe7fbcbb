"""Playbook runs, with their steps, outcome and redacted log."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.outcome import Outcome
from fleet.store.db import Db, insert, many, one

KEPT_PER_SUBJECT = 50


@dataclass(frozen=True)
class Run:
    id: int
    subject_id: UUID
    playbook: str
    generation: int
    started_at: datetime
    finished_at: datetime | None
    result: str
    step: str
    reason: str
    steps: list[dict[str, Any]]
    log: str
    progress: str


def begin(db: Db, subject_id: UUID, playbook: str, generation: int) -> Run:
    """The caller holds the subject's lock, so a run that is still open has lost its worker."""
    db.execute(
        """UPDATE runs SET result = 'interrupted', reason = 'Its worker died.', finished_at = now()
           WHERE subject_id = %s AND result = 'running'""",
        [subject_id],
    )
    return _insert(db, subject_id, playbook, generation)


def record(db: Db, subject_id: UUID, playbook: str, outcome: Outcome, log: str) -> None:
    """Store a run that is over."""
    save(db, _insert(db, subject_id, playbook, 0), outcome, log)


def _insert(db: Db, subject_id: UUID, playbook: str, generation: int) -> Run:
    db.execute(
        """DELETE FROM runs WHERE id IN
           (SELECT id FROM runs WHERE subject_id = %s ORDER BY id DESC OFFSET %s)""",
        [subject_id, KEPT_PER_SUBJECT - 1],
    )
    values = {"subject_id": subject_id, "playbook": playbook, "generation": generation}
    return insert(db, Run, "runs", values)


def save(db: Db, run: Run, outcome: Outcome, log: str = "") -> None:
    db.execute(
        """UPDATE runs SET result = %(result)s, step = %(step)s, reason = %(reason)s,
               steps = %(steps)s, log = %(log)s, progress = %(progress)s,
               finished_at = CASE WHEN %(result)s <> 'running' THEN now() END
           WHERE id = %(id)s AND result = 'running'""",
        {
            **outcome.model_dump(include={"result", "step", "reason", "progress"}),
            "steps": Jsonb([step.model_dump() for step in outcome.steps]),
            "log": log,
            "id": run.id,
        },
    )


def latest(db: Db, subject_id: UUID, count: int = 10) -> list[Run]:
    query = "SELECT * FROM runs WHERE subject_id = %s ORDER BY id DESC LIMIT %s"
    return many(db, Run, query, [subject_id, count])


def get(db: Db, run_id: int) -> Run | None:
    return one(db, Run, "SELECT * FROM runs WHERE id = %s", [run_id])
