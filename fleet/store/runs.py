"""Playbook runs, with their steps, outcome and redacted log."""

import dataclasses
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.deploy.outcome import Outcome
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

    @property
    def lines(self) -> list[str]:
        """The run's progress, as lines to show."""
        return [*(step["name"] for step in self.steps), *filter(None, [self.progress])]

    def without_log(self) -> "Run":
        return dataclasses.replace(self, log="")


def begin(db: Db, subject_id: UUID, playbook: str, generation: int) -> Run:
    """Record a new run.

    The caller holds the subject's lock, so a run that is still open has lost its worker.
    """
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


def page(db: Db, result: str, before: int | None, count: int) -> list[Run]:
    query = """SELECT * FROM runs WHERE %s IN ('', result) AND coalesce(id < %s, true)
               ORDER BY id DESC LIMIT %s"""
    return many(db, Run, query, [result, before, count])


def subjects(db: Db, listed: list[Run]) -> dict[UUID, tuple[str, str]]:
    """Find the kind and the name of what each run was about, if that still exists."""
    query = "SELECT * FROM subjects WHERE id = ANY(%s::uuid[])"
    rows = db.execute(query, [[run.subject_id for run in listed]])
    return {subject_id: (kind, name) for subject_id, kind, name in rows}


def of_the_last_hour(db: Db) -> list[tuple[str, str, int, float]]:
    """Count the last hour's runs, with their median seconds, by playbook and result."""
    return db.execute(
        """SELECT playbook, result, count(*), percentile_cont(0.5)
                  WITHIN GROUP (ORDER BY extract(epoch FROM finished_at - started_at))
           FROM runs WHERE finished_at > now() - interval '1 hour' GROUP BY 1, 2"""
    ).fetchall()
