"""Who last changed each field, so that a save from an older view undoes nothing unseen.

A field is a setting's name, or one entry of it, such as `env.TZ`. Writers hold the subject's lock.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from uuid import UUID

from fleet.access.policy import Actor
from fleet.errors import FleetError, Problem
from fleet.store.db import Db, column


@dataclass(frozen=True)
class Seen:
    """The version that a change was made from. With none, nothing counts as a conflict."""

    version: int | None = None
    # The later versions of single fields, whose conflicts the person has been shown.
    fields: Mapping[str, int] = field(default_factory=dict)


UNCHECKED = Seen()


@dataclass(frozen=True)
class Conflict:
    field: str
    version: int
    actor: str
    stored: str | None  # None for a secret or a file


class ConflictError(FleetError):
    def __init__(self, conflicts: list[Conflict]) -> None:
        problems = [
            Problem(tuple(each.field.split(".", 1)), f"{each.actor} has changed this meanwhile.")
            for each in conflicts
        ]
        names = ", ".join(f"{each.field} (by {each.actor})" for each in conflicts)
        super().__init__(
            f"Nothing was saved. Changed since you read it: {names}.", problems=problems
        )
        self.conflicts = conflicts


def version(db: Db, *subject_ids: UUID) -> int:
    """Return the version of these subjects. Read it before their values, or in one snapshot."""
    query = "SELECT coalesce(max(version), 0) FROM revisions WHERE subject_id = ANY(%s::uuid[])"
    return int(column(db, query, [list(subject_ids)])[0])


def check(db: Db, subject_id: UUID, seen: Seen, stored: Mapping[str, str | None]) -> None:
    """Refuse if any of these fields has changed unseen. Each comes with its value to show."""
    if seen.version is None:
        return
    query = """SELECT field, version, actor FROM revisions
               WHERE subject_id = %s AND field = ANY(%s::text[]) ORDER BY field"""
    conflicts = [
        Conflict(name, newest, actor, stored[name])
        for name, newest, actor in db.execute(query, [subject_id, list(stored)])
        if newest > seen.fields.get(name, seen.version)
    ]
    if conflicts:
        raise ConflictError(conflicts)


def note(db: Db, actor: Actor, subject_id: UUID, fields: Iterable[str]) -> None:
    query = """INSERT INTO revisions (subject_id, field, actor) SELECT %s, unnest(%s::text[]), %s
               ON CONFLICT (subject_id, field)
               DO UPDATE SET version = excluded.version, actor = excluded.actor"""
    db.execute(query, [subject_id, sorted(set(fields)), actor.name])


def replace(
    db: Db, actor: Actor, subject_id: UUID, seen: Seen, stored: Mapping[str, str | None]
) -> None:
    """Record a change of these fields, unless it would undo one that the actor has not seen."""
    check(db, subject_id, seen, stored)
    note(db, actor, subject_id, stored)


def prune(db: Db) -> None:
    db.execute("DELETE FROM revisions WHERE subject_id NOT IN (SELECT id FROM subjects)")
