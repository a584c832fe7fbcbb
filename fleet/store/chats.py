"""Chats: one Agent on one Marquee. Status changes are in transitions.py."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args
from uuid import UUID

import psycopg

from fleet.access import keys
from fleet.access.policy import Actor
from fleet.errors import FleetError, NotFoundError
from fleet.genies import slots
from fleet.settings import settings
from fleet.store import events, leftovers
from fleet.store.db import Db, column, insert, many, one

# A status, told apart further. The column is computed in migrations/0019_sleep.sql.
Condition = Literal[
    "running",
    "not-answering",
    "pending",
    "error",
    "stopping",
    "purging",
    "stopped",
    "asleep",
    "moved",
    "purged",
    "never-started",
]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
_STOPPED = {"status": "stopped", "wanted": "stop", "applied_generation": 1}


@dataclass(frozen=True)
class Chat:
    id: UUID
    agent_id: UUID
    marquee_id: UUID
    slot: int
    project: str
    sealed_password: str
    status: str
    wanted: str
    generation: int
    applied_generation: int
    failed_generation: int
    purged_generation: int
    attempts: int
    next_try_at: datetime | None
    detail: str
    notice: str
    log_tail: str
    recovery_reason: str
    recovery_action: str
    drift_since: datetime | None
    quiesced: bool
    forget_credentials: bool
    purge_confirmed_in: str | None
    compose: str
    image_id: str
    image_tag: str
    image_digest: str
    started_at: datetime | None
    probe_notice: str
    probe_notice_since: datetime | None
    crash_looping: bool
    opened_at: datetime | None
    runtime_notice: str
    evicting: bool
    incomplete: bool
    volume: str
    data_problem: str
    start_empty: bool
    silent_since: datetime | None
    moved_to: UUID | None
    data_at: datetime | None
    condition: Condition
    at_gateway: list[str]
    grant_number: int
    grant_given: int | None
    asleep: bool
    entered_at: datetime | None

    @property
    def password(self) -> str:
        return keys.decrypt(self.sealed_password)

    @property
    def has_work(self) -> bool:
        return self.generation > max(self.applied_generation, self.failed_generation)

    @property
    def awaits_its_grant(self) -> bool:
        """Whether a changed key, budget or allow-list is still on its way to the gateway."""
        is_served = self.status == "running" and bool(self.at_gateway)
        return is_served and self.grant_given != self.grant_number

    @property
    def live(self) -> bool:
        return self.wanted == "run" and self.status != "stopped" and not self.asleep

    @property
    def is_on_call(self) -> bool:
        """Whether it gets to work without anyone starting it."""
        return self.asleep or (self.live and self.status != "error")

    @property
    def is_to_run(self) -> bool:
        return self.wanted == "run" and not (self.quiesced or self.asleep)

    @property
    def is_empty(self) -> bool:
        """Whether it is at rest, and has no data."""
        return self.condition in ("purged", "never-started")

    @property
    def silence(self) -> str:
        if self.condition != "not-answering" or self.silent_since is None:
            return ""
        return f"Not answering since {self.silent_since.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC."

    @property
    def settled(self) -> bool:
        """Whether it is live with no work in flight. Playguard acts only on such chats."""
        return self.live and not self.has_work

    def has_run_for(self, seconds: float) -> bool:
        return self.started_at is None or _age(self.started_at) > seconds

    @property
    def earned_forgiveness(self) -> bool:
        has_failed = self.attempts > 0 or self.crash_looping
        return has_failed and self.has_run_for(settings().forgive_after_seconds)

    @property
    def playbook(self) -> str:
        """The playbook that brings the host to what is wanted."""
        if self.wanted == "purge":
            return "purge"
        # A deploy may fail and leave the old container up, so these two take it down first.
        clearing_out = self.forget_credentials or self.evicting
        return "deploy" if self.is_to_run and not clearing_out else "stop"

    @property
    def summary(self) -> str:
        """The one line that says what the status does not."""
        lines = [self.detail or self.recovery_reason, self.notice, self.probe_notice]
        if self.status == "running":
            lines.append(self.runtime_notice)
        if self.awaits_its_grant and not self.has_work:
            lines.append("A change is on its way to its gateway.")
        if self.data_problem not in lines[0] and not self.start_empty:
            lines.append(self.data_problem)
        if self.incomplete:
            lines.append("Its data is a restore that is not verified yet.")
        if self.crash_looping:
            lines.append("It keeps crashing.")
        if self.asleep:
            state = "is asleep" if self.status == "stopped" else "is falling asleep"
            lines.insert(0, f"It {state}. A task, an ask or opening it wakes it.")
        elif self.has_work and self.wanted != "run":
            lines.insert(0, f"The {self.wanted} is owed until the Marquee confirms it.")
        elif self.status == "running" and self.failed_generation == self.generation:
            lines.insert(0, "The last change was never applied.")
        return " ".join(filter(None, [self.silence, *lines]))


def _age(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def get(db: Db, chat_id: UUID) -> Chat:
    if chat := one(db, Chat, "SELECT * FROM chats WHERE id = %s", [chat_id]):
        return chat
    raise NotFoundError("That Genie does not exist.")


def find(db: Db, agent_id: UUID, marquee_id: UUID) -> Chat | None:
    query = "SELECT * FROM chats WHERE agent_id = %s AND marquee_id = %s"
    return one(db, Chat, query, [agent_id, marquee_id])


def every(db: Db) -> list[Chat]:
    return many(db, Chat, "SELECT * FROM chats ORDER BY marquee_id, slot")


def with_ids(db: Db, chat_ids: list[UUID]) -> list[Chat]:
    query = "SELECT * FROM chats WHERE id = ANY(%(ids)s) ORDER BY array_position(%(ids)s, id)"
    return many(db, Chat, query, {"ids": chat_ids}) if chat_ids else []


def counts(db: Db) -> list[tuple[UUID, str, int]]:
    """Count the chats for each Marquee and status."""
    return db.execute("SELECT marquee_id, status, count(*) FROM chats GROUP BY 1, 2").fetchall()


def conditions(db: Db) -> dict[tuple[UUID, Condition], int]:
    """Count the chats for each Marquee and condition."""
    rows = db.execute("SELECT marquee_id, condition, count(*) FROM chats GROUP BY 1, 2")
    return {(marquee_id, condition): count for marquee_id, condition, count in rows}


def of_agents(db: Db, agent_ids: list[UUID]) -> list[Chat]:
    return many(db, Chat, "SELECT * FROM chats WHERE agent_id = ANY(%s::uuid[])", [agent_ids])


def of_agent(db: Db, agent_id: UUID) -> list[Chat]:
    return many(db, Chat, "SELECT * FROM chats WHERE agent_id = %s ORDER BY id", [agent_id])


def on_marquee(db: Db, marquee_id: UUID) -> list[Chat]:
    return many(db, Chat, "SELECT * FROM chats WHERE marquee_id = %s ORDER BY id", [marquee_id])


def due(db: Db, chat_id: UUID | None = None, marquee_id: UUID | None = None) -> list[Chat]:
    """List the chats with work to do now. A first deploy waits for its Marquee's first setup."""
    return many(
        db,
        Chat,
        """SELECT chats.* FROM chats JOIN marquees ON marquees.id = marquee_id
           WHERE generation > greatest(applied_generation, failed_generation)
             AND coalesce(next_try_at <= now(), true)
             AND (ever_ready OR setup = 'failed' OR wanted <> 'run')
             AND coalesce(chats.id = %s, true) AND coalesce(marquee_id = %s, true)
           ORDER BY wanted = 'run', next_try_at NULLS FIRST""",
        [chat_id, marquee_id],
    )


def free_slot(db: Db, marquee_id: UUID, at_least: int = 0) -> int:
    taken = column(db, "SELECT slot FROM chats WHERE marquee_id = %s", [marquee_id])
    slot = slots.lowest_free(taken, at_least)
    if slot is None:
        raise FleetError(f"This Marquee has no free slot: it holds {len(slots.NAMES)} at most.")
    return slot


def find_or_create(
    db: Db, actor: Actor, agent_id: UUID, marquee_id: UUID, stopped: bool = False
) -> Chat:
    """Return the Agent's chat on that Marquee, in the lowest free slot if it is new.

    The unique indexes decide a race. Each lost race fills a slot, so the loop ends.
    """
    while True:
        if chat := find(db, agent_id, marquee_id):
            return chat
        slot = free_slot(db, marquee_id)
        values = {
            **(_STOPPED if stopped else {}),
            "agent_id": agent_id,
            "marquee_id": marquee_id,
            "volume": leftovers.volume_on(db, agent_id, marquee_id),
            "slot": slot,
            "project": slots.project_name(slot),
            "sealed_password": keys.encrypt(secrets.token_urlsafe(24)),
        }
        try:
            with db.transaction():
                chat = insert(db, Chat, "chats", values)
        except psycopg.errors.UniqueViolation:
            continue
        db.execute("INSERT INTO issued_chats VALUES (%s, %s)", [chat.id, marquee_id])
        events.record(
            db, actor, "created" if stopped else "start", chat.id, f"New chat {chat.project}."
        )
        return chat


def opened_within(db: Db, marquee_id: UUID, seconds: float) -> bool:
    query = "SELECT true FROM chats WHERE marquee_id = %s AND opened_at > now() - %s"
    return any(column(db, query, [marquee_id, timedelta(seconds=seconds)]))


def ids(db: Db) -> set[str]:
    return set(column(db, "SELECT id::text FROM chats"))


def issued_on(db: Db, marquee_id: UUID) -> set[str]:
    return set(column(db, "SELECT id::text FROM issued_chats WHERE marquee_id = %s", [marquee_id]))
