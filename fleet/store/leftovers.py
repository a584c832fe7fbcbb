"""Projects that outlived their chat: on a removed Marquee, or newer than a restored database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from fleet.deploy.failures import backoff_seconds
from fleet.errors import NotFoundError
from fleet.marquees.survey import Project
from fleet.store.db import Db, column, database_identity, many, one

_OWED_ANEW = "attempts = 0, next_try_at = now(), detail = ''"


@dataclass(frozen=True)
class Leftover:
    id: UUID
    agent_id: UUID
    agent: str
    project: str
    marquee_id: UUID | None
    running: bool
    removed_at: datetime | None
    marquee: str
    root_domain: str
    address: str
    ssh_port: int
    volume: str
    wanted: str
    purge_confirmed_in: str | None
    attempts: int
    next_try_at: datetime
    detail: str

    @property
    def name(self) -> str:
        """What is typed to confirm its purge."""
        return self.agent or self.project


def lock(db: Db, leftover_id: UUID) -> Leftover:
    query = "SELECT * FROM leftovers WHERE id = %s AND marquee_id IS NOT NULL FOR UPDATE"
    if found := one(db, Leftover, query, [leftover_id]):
        return found
    raise NotFoundError("That project is no longer left over on a Marquee.")


def on_marquee(db: Db, marquee_id: UUID) -> list[Leftover]:
    query = "SELECT * FROM leftovers WHERE marquee_id = %s ORDER BY project"
    return many(db, Leftover, query, [marquee_id])


def warning_for(db: Db, agent_id: UUID) -> str:
    """Say what deleting this Agent does not delete."""
    rows = many(db, Leftover, "SELECT * FROM leftovers WHERE agent_id = %s", [agent_id])
    return " ".join(
        f"Its project {each.project} is left over on {each.marquee}, with its data. "
        "An admin can purge it on that Marquee's page."
        if each.marquee_id
        else f"Its project {each.project} stays on the removed Marquee {each.marquee}, with its "
        "data, and may still run. An admin can add that host again and purge it."
        for each in rows
    )


def any_unplaced(db: Db) -> bool:
    return bool(column(db, "SELECT id FROM leftovers WHERE marquee_id IS NULL LIMIT 1"))


def leave_behind(db: Db, marquee_id: UUID) -> None:
    """Record the chats of a Marquee that is being removed, as far as they have anything there."""
    db.execute(
        """INSERT INTO leftovers (id, agent_id, agent, project, marquee_id, running, volume, wanted)
           SELECT chats.id, agent_id, agents.name, project, marquee_id, chats.status <> 'stopped',
                  CASE WHEN wanted <> 'purge' THEN volume ELSE '' END,
                  CASE WHEN forget_credentials OR evicting OR wanted = 'purge'
                       THEN 'stop' ELSE '' END
           FROM chats JOIN agents ON agents.id = agent_id WHERE marquee_id = %s AND volume <> ''""",
        [marquee_id],
    )
    db.execute(
        """UPDATE leftovers SET removed_at = now(), marquee = name, ssh_port = marquees.ssh_port,
               root_domain = marquees.root_domain, address = marquees.address,
               wanted = CASE wanted WHEN 'purge' THEN 'stop' ELSE wanted END
           FROM marquees WHERE marquees.id = marquee_id AND marquee_id = %s""",
        [marquee_id],
    )


def volume_on(db: Db, agent_id: UUID, marquee_id: UUID) -> str:
    """Return the volume that the Agent had on a removed Marquee whose place this one has taken."""
    query = """SELECT volume FROM leftovers AS old, marquees AS new
               WHERE agent_id = %s AND new.id = %s AND coalesce(marquee_id = new.id,
                   lower(marquee) = lower(name) OR old.root_domain = new.root_domain
                   OR (old.address, old.ssh_port) = (new.address, new.ssh_port))
               ORDER BY removed_at DESC NULLS LAST LIMIT 1"""
    return "".join(column(db, query, [agent_id, marquee_id]))


def note_survey(
    db: Db, marquee_id: UUID, found: Sequence[Project], running: Collection[str]
) -> None:
    for each in found:
        db.execute(
            """INSERT INTO leftovers (id, agent_id, agent, project, marquee_id, marquee, running)
               SELECT %(chat)s, %(agent)s,
                      coalesce((SELECT name FROM agents WHERE id = %(agent)s), ''),
                      %(name)s, id, name, %(running)s FROM marquees WHERE id = %(marquee)s
               ON CONFLICT (id) DO UPDATE SET marquee_id = excluded.marquee_id,
                   marquee = excluded.marquee, running = excluded.running""",
            each.model_dump() | {"marquee": marquee_id, "running": each.chat in running},
        )
    gone = "marquee_id = %s AND id::text <> ALL(%s)"
    values = [marquee_id, [each.chat for each in found]]
    # One that had a volume is kept, so that its loss is still noticed at the Agent's next start.
    db.execute(f"DELETE FROM leftovers WHERE {gone} AND volume = ''", values)
    db.execute(f"UPDATE leftovers SET marquee_id = NULL, running = false WHERE {gone}", values)


def drop_replaced(db: Db, agent_id: UUID, marquee_id: UUID, volume: str) -> None:
    """Forget what a deploy of the same Agent has retired, and whose volume it has taken over."""
    query = "DELETE FROM leftovers WHERE agent_id = %s AND (marquee_id = %s OR volume = %s)"
    db.execute(query, [agent_id, marquee_id, volume])


def request(db: Db, leftover: Leftover, wanted: str) -> None:
    query = f"UPDATE leftovers SET wanted = %s, purge_confirmed_in = %s, {_OWED_ANEW} WHERE id = %s"
    db.execute(query, [wanted, database_identity(db), leftover.id])


def request_stops(db: Db, agent_id: UUID) -> None:
    """Have the Agent's leftovers stopped, as soon as their hosts are Marquees again."""
    query = (
        f"UPDATE leftovers SET wanted = 'stop', {_OWED_ANEW} WHERE agent_id = %s AND wanted = ''"
    )
    db.execute(query, [agent_id])


def due(db: Db, marquee_id: UUID | None = None) -> list[Leftover]:
    query = """SELECT * FROM leftovers WHERE wanted <> '' AND next_try_at <= now()
               AND marquee_id = coalesce(%s, marquee_id)"""
    return many(db, Leftover, query, [marquee_id])


def finish(db: Db, leftover: Leftover, detail: str = "") -> None:
    """End the work that was read as owed. What was asked for since then stays owed."""
    query = "UPDATE leftovers SET wanted = '', detail = %s WHERE id = %s AND wanted = %s"
    db.execute(query, [detail, leftover.id, leftover.wanted])


def remove(db: Db, leftover: Leftover) -> None:
    db.execute("DELETE FROM leftovers WHERE id = %s", [leftover.id])


def try_later(db: Db, leftover: Leftover, detail: str) -> None:
    query = """UPDATE leftovers SET attempts = attempts + 1, next_try_at = now() + %s, detail = %s
               WHERE id = %s"""
    db.execute(query, [timedelta(seconds=backoff_seconds(leftover.attempts)), detail, leftover.id])
