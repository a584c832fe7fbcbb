"""The process behind `scripts/lab up`, and how the other commands find it."""

import json
import os
import subprocess
import sys
import time
from typing import Any

import psutil

from lab.control_plane import SHORT_TIMERS, ControlPlane
from lab.lab import LABS, Lab, sweep
from lab.marquee import Kind
from lab.services.gitea import USER
from lab.shell import LabError, until_interrupted

STATE = LABS / "up.json"
LOG = LABS / "up.log"


def keep() -> None:
    kinds: dict[str, Kind] = {"mq1": "ufw", "mq2": "containerd"}
    with until_interrupted() as wait, Lab(kinds, every_provider=True) as lab:
        settings = SHORT_TIMERS | lab.model.settings
        plane = lab.enter_context(ControlPlane(lab.folder / "home", settings))
        plane.add_marquees(lab)
        gitea, example = lab.gitea, lab.gitea.new_repository("example")
        state = {
            "pid": os.getpid(),
            "born": psutil.Process().create_time(),
            "environment": plane.environment,
            "marquees": {name: each.init_pid for name, each in lab.marquees.items()},
            "summary": f"Panel: {plane.url}\nLogin: admin / {plane.password}\nLog:   {plane.log}\n"
            f"Gitea: {example}\n       {USER} / {gitea.password}, token {gitea.token}",
        }
        draft = STATE.with_suffix(".draft")
        draft.touch(0o600)
        draft.write_text(json.dumps(state))
        draft.replace(STATE)
        lab.callback(STATE.unlink)
        wait()


def up() -> dict[str, Any]:
    if state := running():
        return state
    sweep()
    with LOG.open("w") as log, LOG.open() as progress:
        keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "lab", "keep"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            while not (state := running()):
                ended = keeper.poll() is not None
                print(progress.read(), end="", file=sys.stderr, flush=True)
                if ended:
                    raise LabError("The lab did not come up.")
                time.sleep(0.2)
        except KeyboardInterrupt:
            keeper.terminate()
            raise
    return state


def down() -> None:
    if state := running():
        psutil.Process(state["pid"]).terminate()
        while _is_alive(state):
            time.sleep(0.1)
    sweep()


def running() -> dict[str, Any] | None:
    try:
        state: dict[str, Any] = json.loads(STATE.read_text())
    except FileNotFoundError:
        return None
    return state if _is_alive(state) else None


def _is_alive(state: dict[str, Any]) -> bool:
    try:
        keeper = psutil.Process(state["pid"])
        return abs(keeper.create_time() - state["born"]) < 2 and keeper.status() != "zombie"
    except psutil.NoSuchProcess:
        return False
