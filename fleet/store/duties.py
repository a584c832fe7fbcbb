"""When Playguard's periodic jobs last ran. Postgres decides, so two schedules double nothing."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from fleet.settings import settings
from fleet.store.db import Db, many

_SLACK = timedelta(seconds=30)


@dataclass(frozen=True)
class Duty:
    name: str
    began_at: datetime | None
    finished_at: datetime | None
    now: datetime  # the database's clock, which every machine shares

    @property
    def interval(self) -> timedelta:
        return timedelta(seconds=getattr(settings(), f"{self.name}_seconds"))

    @property
    def due(self) -> bool:
        # Half a tick early, or every round would be half a tick late.
        early = timedelta(seconds=settings().tick_seconds / 2)
        return self.began_at is None or self.now - self.began_at >= self.interval - early

    @property
    def silent(self) -> bool:
        return self.finished_at is None or self.now - self.finished_at > 2 * self.interval + _SLACK


def every(db: Db) -> list[Duty]:
    return many(db, Duty, "SELECT *, now() FROM duties ORDER BY name DESC")


def begin(db: Db, name: str) -> bool:
    duty = many(db, Duty, "SELECT *, now() FROM duties WHERE name = %s FOR UPDATE", [name])[0]
    if duty.due:
        db.execute("UPDATE duties SET began_at = now() WHERE name = %s", [name])
    return duty.due


def finish(db: Db, name: str) -> None:
    db.execute("UPDATE duties SET finished_at = now() WHERE name = %s", [name])
