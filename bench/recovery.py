"""How long it takes to get over a removed container and over a killed worker."""

import contextlib
import random
import time

import psutil

from bench.rig import Rig, answers, is_settled, seconds_until
from fleet.settings import settings
from fleet.store.overview import Genie
from lab.shell import wait_for


def heal(rig: Rig, genie: Genie) -> float:
    """From `docker rm`, at a random moment between sweeps, to a healthy answer."""
    time.sleep(random.uniform(0, settings().sweep_seconds))
    rig.host.sh(f"docker rm --force {genie.target.container}")
    seconds = seconds_until(lambda: answers(genie), "the recovery")
    wait_for(lambda: is_settled(genie), "the job to end")
    return seconds


def takeover(rig: Rig, genie: Genie) -> float:
    """From `kill -9` of a worker and its job, in the middle of a deploy, to `running`."""

    def playbook() -> psutil.Process | None:
        for process in psutil.Process(rig.plane.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if "deploy.yml" in str(process.cmdline()):
                    return process
        return None

    rig.plane.ctl("restart", genie.agent.name)
    job, worker = wait_for(playbook, "the deploy").parents()[:2]
    time.sleep(random.uniform(0.5, 1.5))
    worker.kill()
    job.kill()
    return seconds_until(lambda: is_settled(genie), "the takeover")
