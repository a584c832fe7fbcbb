"""How long it takes to get over a removed container, a killed worker and a dead Marquee."""

import contextlib
import random
import time

import psutil

from bench.rig import ROUNDS, USER, Rig, Samples, answers, quiet, ratios, seconds_until, settle
from fleet.settings import settings
from fleet.store.overview import Genie
from jobs.actions import chats
from lab.shell import progress

STARTS_ON_THE_DEAD_ONE = 8


def recover(rig: Rig) -> Samples:
    genies = [rig.add(f"patient {number}") for number in range(ROUNDS)]
    settle("running", *genies, other := rig.add("not a patient"))
    rig.stop(other)
    with progress("Waiting out the grace window"):
        time.sleep(settings().grace_seconds)
    heals, starts = [], []
    for genie in genies:
        quiet()
        starts.append(rig.start(other))
        rig.stop(other)
        quiet()
        heals.append(_heal(rig, genie))
    takeovers = [_takeover(rig, genie) for genie in genies]
    rig.stop(*genies)
    return {
        "heal_seconds": heals,
        "heal_vs_start": ratios(heals, starts),
        "takeover_seconds": takeovers,
    }


def beside_a_dead_marquee(rig: Rig) -> Samples:
    """A start on mq1 just after eight on mq2, whose packets are dropped, over one with none."""
    genie = rig.add("bystander")
    others = [rig.add(f"stranded {n}", "mq2") for n in range(STARTS_ON_THE_DEAD_ONE)]
    settle("running", genie, *others)
    rig.stop(genie, *others)
    alone, beside = [], []
    for _ in range(ROUNDS):
        quiet()
        alone.append(rig.start(genie))
        rig.stop(genie)
    rig.lab.marquees["mq2"].sh("iptables --insert INPUT --jump DROP")
    time.sleep(settings().sweep_seconds)
    for _ in range(ROUNDS):
        quiet()
        for other in others:
            chats.restart(USER, other.chat.id)
        beside.append(rig.start(genie))
        rig.stop(genie)
    rig.lab.marquees["mq2"].sh("iptables --delete INPUT --jump DROP")
    rig.stop(*others)
    return {"start_beside_dead_vs_start": ratios(beside, alone)}


def _heal(rig: Rig, genie: Genie) -> float:
    """From `docker rm`, at a random moment between sweeps, to a healthy answer."""
    time.sleep(random.uniform(0, settings().sweep_seconds))
    rig.lab.marquees["mq1"].sh(f"docker rm --force {genie.target.container}")
    seconds = seconds_until(lambda: answers(genie), 0.1)
    settle("running", genie)
    return seconds


def _takeover(rig: Rig, genie: Genie) -> float:
    """From `kill -9` of a worker and its job, in the middle of a deploy, to `running`."""
    found: list[psutil.Process] = []

    def deploying() -> bool:
        for process in psutil.Process(rig.plane.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if "deploy.yml" in str(process.cmdline()):
                    found.extend(process.parents()[:2])
        return bool(found)

    chats.restart(USER, genie.chat.id)
    seconds_until(deploying)
    time.sleep(random.uniform(0.2, 0.8))
    for process in found[:2][::-1]:
        process.kill()
    return settle("running", genie)
