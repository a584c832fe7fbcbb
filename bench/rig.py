"""A control plane with its default timers, and the real Claude Code image on a lab Marquee."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fleet.probes import Health, probe
from fleet.store import chats, overview
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.actions.chats import locate
from lab.control_plane import ControlPlane
from lab.lab import Lab
from lab.marquee import Marquee
from lab.shell import wait_for


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    host: Marquee

    def start(self, name: str) -> Genie:
        add = ("agent", "add", name, "--provider", "claude-code", "--api-key-stdin")
        self.plane.ctl(*add, stdin="made-up-key")
        self.plane.ctl("start", name, "--on", self.host.name, "--wait")
        with transaction() as db:
            return overview.get(db, locate(db, name, None).id)


@contextlib.contextmanager
def rig() -> Iterator[Rig]:
    with Lab(("mq1",)) as lab:
        plane = lab.enter_context(ControlPlane(lab.folder / "home", {"model_url": lab.model.url}))
        plane.add_marquees(lab)
        os.environ.clear()
        os.environ.update(plane.environment)  # so that this process reads that database
        yield Rig(plane, lab.marquees["mq1"])


def seconds_until(condition: Callable[[], object], what: str) -> float:
    started = time.monotonic()
    wait_for(condition, what, 300)
    return time.monotonic() - started


def answers(genie: Genie) -> bool:
    return probe(genie.endpoint).health == Health.HEALTHY


def is_settled(genie: Genie) -> bool:
    with transaction() as db:
        chat = chats.get(db, genie.chat.id)
    return chat.status == "running" and chat.settled
