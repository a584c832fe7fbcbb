"""What the API says about each thing. None of it is a secret."""

from datetime import datetime
from typing import Any, Self
from uuid import UUID

from pydantic import BaseModel

from fleet.access.policy import Actor
from fleet.marquees import ssh
from fleet.marquees.checkup import Finding
from fleet.store import access, images, marquees, revisions, runs
from fleet.store.chats import Condition
from fleet.store.db import Db
from fleet.store.images import Image
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie


class View(BaseModel):
    @classmethod
    def of(cls, record: object, **more: Any) -> Self:
        taken = {name: getattr(record, name) for name in cls.model_fields.keys() - more.keys()}
        return cls(**taken, **more)


class Done(View):
    notice: str = ""


class GenieView(View):
    agent: str
    marquee: str
    status: str
    condition: Condition
    silent_since: datetime | None
    moved_to: str
    project: str
    url: str
    detail: str
    id: UUID
    agent_id: UUID
    wanted: str
    attempts: int
    next_try_at: datetime | None
    generation: int
    failed_generation: int
    purged_generation: int
    has_work: bool
    quiesced: bool
    asleep: bool
    data_problem: str
    at_gateway: list[str]  # what the gateway does for it: `model`, `git`, `mcp:NAME`, `allow-list`
    awaits_its_grant: bool  # a new key, budget or allow-list has not reached the gateway yet
    progress: list[str] = []
    interruption: str = ""  # what a stop would interrupt; only where one Genie is shown
    notice: str = ""


def of_genie(genie: Genie, progress: list[str] | None = None, notice: str = "") -> GenieView:
    return GenieView.of(
        genie.chat,
        agent=genie.agent.name,
        marquee=genie.marquee.name,
        moved_to=genie.moved_to,
        url=genie.target.url,
        detail=genie.detail,
        progress=progress or [],
        interruption="",
        notice=notice,
    )


class MarqueeView(View):
    id: UUID
    name: str
    root_domain: str
    address: str
    https_port: int
    status: str
    condition: str
    funded: bool
    infra_state: str
    setup: str
    setup_attempts: int
    setup_detail: str
    progress: str
    detail: str
    public_key: str
    fingerprint: str
    offered_fingerprint: str
    tls: str
    private_allow: list[str]
    has_gateway: bool | None
    cname_target: str
    served_until: datetime | None
    served_problem: str
    memory_mb: int
    free_disk_mb: int | None
    checkup: list[Finding]
    checkup_wanted: bool
    images: list[Image]
    image_problems: dict[str, str]  # by provider, why its image could not be fetched
    version: int


class LeftoverView(View):
    id: UUID
    name: str
    project: str
    running: bool
    wanted: str
    attempts: int
    detail: str


def of_marquee(db: Db, marquee: Marquee) -> MarqueeView:
    return MarqueeView.of(
        marquee,
        progress="".join(run.progress for run in runs.latest(db, marquee.id, 1)),
        detail=" ".join([*marquee.warnings, marquees.memory_warning(db, marquee)]).strip(),
        fingerprint=marquee.host_key and ssh.fingerprint(marquee.host_key),
        offered_fingerprint=marquee.offered_host_key and ssh.fingerprint(marquee.offered_host_key),
        images=images.on_marquee(db, marquee.id),
        version=revisions.version(db, marquee.id),
    )


def of_runs(db: Db, actor: Actor, listed: list[runs.Run]) -> list[runs.Run]:
    subjects = {run.subject_id for run in listed}
    readable = {each for each in subjects if access.may_read_log(db, actor, each)}
    return [run if run.subject_id in readable else run.without_log() for run in listed]
