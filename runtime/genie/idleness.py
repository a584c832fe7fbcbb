"""For how long nobody has used the Genie, and nothing has worked in it."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

from runtime.genie.access.visits import Visits
from runtime.genie.tasks.desk import Desk


class Idleness:
    def __init__(self, visits: Visits, desk: Desk, is_prepared: Callable[[], bool]) -> None:
        self._visits, self._desk, self._is_prepared = visits, desk, is_prepared
        self._last_busy = time.monotonic()

    def seconds(self, terminal_state: str) -> float:
        is_working = terminal_state != "idle" or self._desk.is_working or not self._is_prepared()
        if is_working or _is_entered_through_docker():
            self._last_busy = time.monotonic()
            return 0
        since_work = time.monotonic() - max(self._last_busy, self._desk.last_worked)
        since_visit = self._visits.seconds_since_the_last
        return since_work if since_visit is None else min(since_work, since_visit)


def _is_entered_through_docker() -> bool:
    """Whether a `docker exec` runs. Such a process has no parent inside the container."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
            is_a_probe = parent == b"0" and b"/api/health" in (process / "cmdline").read_bytes()
            if parent == b"0" and process.name != "1" and not is_a_probe:
                return True
    return False
