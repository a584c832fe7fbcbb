"""Keep this machine's logins to one SSH server below what gets an address blocked.

`ufw limit ssh` rejects the sixth connection in 30 s, and sshd blocks after a fourth wrong key.
"""

import contextlib
import fcntl
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fleet.errors import FleetError
from fleet.settings import settings

MOST_TRIES = 3


class SshError(FleetError):
    """No connection came about. The message is what ssh said."""


class Try(BaseModel):
    ended: float
    name: str  # of the account that was tried
    failure: str


class Tries(BaseModel):
    latest: list[Try] = []

    @property
    def wait(self) -> float:
        """How long it is until the next may begin."""
        if len(self.latest) < MOST_TRIES:
            return 0
        pace = settings().ssh_pace_seconds
        return min(pace, max(0, self.latest[0].ended + pace - time.time()))

    def failure_of(self, name: str, since: float = 0) -> str:
        """Say why the account's last try failed, if it did, and ended after that time."""
        own = [each for each in self.latest if each.name == name]
        return own[-1].failure if own and own[-1].ended >= since else ""

    def add(self, name: str, failure: str = "") -> None:
        newest = Try(ended=time.time(), name=name, failure=failure)
        self.latest = [*self.latest, newest][-MOST_TRIES:]


@contextlib.contextmanager
def turn(address: str, port: int, seconds: float) -> Iterator[Tries]:
    """Wait that long to be the only one who logs in there, and yield the latest tries."""
    name = hashlib.sha256(f"{address} {port}".encode()).hexdigest()[:12]
    deadline = time.monotonic() + seconds
    with (folder() / f"{name}.tries").open("a+") as file:
        while not took_lock(file.fileno()):
            if time.monotonic() > deadline:
                raise SshError(f"Another login to {address} is still under way.")
            time.sleep(0.02)
        file.seek(0)
        try:
            tries = Tries.model_validate_json(file.read())
        except ValidationError:
            tries = Tries()
        try:
            yield tries
        finally:
            file.truncate(0)
            file.write(tries.model_dump_json())


def folder() -> Path:
    try:
        settings().home.mkdir(mode=0o711, parents=True, exist_ok=True)
        settings().ssh_dir.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise FleetError(f"Cannot use {settings().home} as GENIE_HOME: {error.strerror}.") from None
    return settings().ssh_dir


def took_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
