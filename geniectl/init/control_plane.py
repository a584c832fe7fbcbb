"""Find the control plane, or start one that outlives the command."""

import subprocess
import sys
import time

from redis import RedisError

from fleet.errors import FleetError
from fleet.settings import settings
from geniectl import output
from jobs.queue import queues, redis_keys


def has_run_before() -> bool:
    return bool(settings().database_url or settings().keys) or (settings().home / "keys").exists()


def is_running() -> bool:
    try:
        return bool(queues.redis().exists(redis_keys.worker_alive(queues.SETUPS)))
    except RedisError:
        return False


def start() -> None:
    settings().home.mkdir(mode=0o711, parents=True, exist_ok=True)
    log = settings().home / "up.log"
    log.touch(0o600)
    begin = log.stat().st_size
    with log.open("a") as file:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "geniectl", "up"],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    while not is_running() and process.poll() is None:
        time.sleep(0.1)
    with log.open("r+", errors="replace") as file:
        file.seek(begin)
        said = file.read()
        file.truncate(begin)  # it may hold the first login
    output.note(said.strip())
    if process.poll() is not None:
        raise FleetError("The control plane did not start.")
    output.note(
        f"It goes on in the background, and writes to {log}. `kill {process.pid}` ends it, and "
        "`geniectl up` runs it again."
    )
