"""Held while the clone or the setup script runs, so that `genie exec` can wait for their result."""

import contextlib
import fcntl
import os
import sys
import time
from typing import IO

from runtime.genie import config

# Set for what the preparation runs, which must not wait for itself.
MARK = "GENIE_PREPARING"
WAITING = "Waiting for the clone or the setup script. `geniectl shell` opens at once."


def hold() -> IO[str]:
    """Take the lock. Closing the file gives it back."""
    config.SCRATCH.mkdir(exist_ok=True)
    lock = (config.SCRATCH / "preparing").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def wait_until_free() -> None:
    if MARK in os.environ:
        return
    with contextlib.suppress(FileNotFoundError), (config.SCRATCH / "preparing").open() as lock:
        for _ in range(60):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return
            time.sleep(0.05)
        print(WAITING, file=sys.stderr, flush=True)
        fcntl.flock(lock, fcntl.LOCK_SH)
