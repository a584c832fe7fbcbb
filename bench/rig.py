"""A control plane with its default timers, and the real Claude Code image on two lab Marquees."""

import contextlib
import os
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil

from fleet.access.policy import Actor
from fleet.agents.skills import Skill
from fleet.genies.probes import Health, probe
from fleet.settings import settings
from fleet.store import chats as stored
from fleet.store import marquees, overview
from fleet.store import tasks as stored_tasks
from fleet.store.db import transaction
from fleet.store.overview import Genie
from fleet.store.tasks import Task
from jobs.actions import agents, chats, tasks
from jobs.actions.edits import Edit, MountedFile
from jobs.queue import queues
from lab.control_plane import ControlPlane
from lab.lab import Lab
from lab.shell import LabError

USER = Actor("bench", "admin")
ROUNDS = 5
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Rig:
    lab: Lab
    plane: ControlPlane

    def add(self, name: str, on: str = "mq1", skills: int = 20, **more: str) -> Genie:
        """Running, with that many skills and five files."""
        text = random.Random(0).randbytes(1000).hex()
        edit = Edit(
            {"name": name, "provider": "claude-code", "api_key": "made-up-key", "prompt": text}
            | more,
            skills=[Skill(name=f"skill-{n}", body=text) for n in range(skills)],
            files=[MountedFile(name=f"file-{n}", content=text.encode()) for n in range(5)],
        )
        with transaction() as db:
            marquee = marquees.named(db, on)
        chat = chats.start(USER, agents.add(USER, edit).id, marquee.id).chat
        with transaction() as db:
            return overview.get(db, chat.id)

    def start(self, *genies: Genie) -> float:
        """From the Start requests to `running`."""
        began = time.monotonic()
        for genie in genies:
            chats.start(USER, genie.agent.id, genie.marquee.id)
        settle("running", *genies)
        return time.monotonic() - began

    def stop(self, *genies: Genie) -> None:
        for genie in genies:
            chats.stop(USER, genie.chat.id)
        settle("stopped", *genies)

    def hand_over(self, genie: Genie, text: str) -> Task:
        return tasks.run(USER, genie.agent.id, tasks.message(text=text), tasks.terms()).task

    def finish(self, task: Task) -> None:
        """Wait until its result is stored."""

        def is_done() -> bool:
            with transaction() as db:
                now = stored_tasks.get(db, task.id)
            if now.state not in ("queued", "working", "done"):
                raise LabError(f"The task is {now.state}.")
            return now.state == "done"

        seconds_until(is_done)


@contextlib.contextmanager
def rig() -> Iterator[Rig]:
    with Lab() as lab:
        plane = lab.enter_context(ControlPlane(lab.folder / "home", {"model_url": lab.model.url}))
        plane.add_marquees(lab)
        with using(plane):
            yield Rig(lab, plane)


@contextlib.contextmanager
def using(plane: ControlPlane) -> Iterator[None]:
    """So that this process reads that database."""
    before = dict(os.environ)

    def become(environment: dict[str, str]) -> None:
        os.environ.clear()
        os.environ.update(environment)
        settings.cache_clear()
        queues.redis.cache_clear()

    become(plane.environment)
    try:
        yield
    finally:
        become(before)


def seconds_until(condition: Callable[[], object], every: float = 0.02) -> float:
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > 600:
            raise LabError("The benchmark waited ten minutes.")
        time.sleep(every)
    return time.monotonic() - began


def settle(status: str, *genies: Genie) -> float:
    def arrived() -> bool:
        with transaction() as db:
            now = stored.with_ids(db, [genie.chat.id for genie in genies])
        if failed := [chat.summary for chat in now if chat.status == "error"]:
            raise LabError(failed[0])
        return all(chat.status == status and not chat.has_work for chat in now)

    return seconds_until(arrived, 0.025 if len(genies) == 1 else 0.25)


def quiet() -> None:
    """Wait until what the last side left behind, such as a CLI that is booting, has calmed down."""
    for _ in range(40):
        if psutil.cpu_percent(0.25) < 20:
            return


def answers(genie: Genie) -> bool:
    return probe(genie.endpoint).health == Health.HEALTHY


def ratios(over: list[float], under: list[float]) -> list[float]:
    """Of the sides of each round, which ran one after the other."""
    return [one / other for one, other in zip(over, under, strict=True)]
