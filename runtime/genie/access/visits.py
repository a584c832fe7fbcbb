"""Count who is in the Genie just now: a terminal, a shell, a transfer or a preview."""

import contextlib
import time
from collections.abc import Iterator

from aiohttp import web

FALLING_ASLEEP = "The Genie is falling asleep. Open it in the panel, or with geniectl, to wake it."
# By then it has been stopped, unless the control plane never heard that it agreed.
REFUSING_SECONDS = 300


class Visits:
    def __init__(self) -> None:
        self.count = 0
        self._refused_until = 0.0
        self._last_end: float | None = None

    @property
    def are_refused(self) -> bool:
        return time.monotonic() < self._refused_until

    def refuse(self) -> None:
        self._refused_until = time.monotonic() + REFUSING_SECONDS

    @property
    def seconds_since_the_last(self) -> float | None:
        if self.count:
            return 0
        return None if self._last_end is None else time.monotonic() - self._last_end

    @contextlib.contextmanager
    def one(self) -> Iterator[None]:
        """Count a visit for the block. Only one that has shown its login may be counted."""
        if self.are_refused:
            raise web.HTTPServiceUnavailable(text=FALLING_ASLEEP)
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1
            self._last_end = time.monotonic()
