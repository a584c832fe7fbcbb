"""Limit how many panel threads wait for a Genie or a host, so that some are always free."""

import contextlib
import threading
from collections import Counter
from collections.abc import Hashable, Iterator

from fleet.errors import BusyError
from fleet.settings import settings


class Room:
    def __init__(self, setting: str, waiting_for: str) -> None:
        self._setting, self._waiting_for = setting, waiting_for
        self._waiting: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return int(getattr(settings(), self._setting))

    @contextlib.contextmanager
    def place(self, subject: Hashable) -> Iterator[None]:
        """Hold a place for the block, or refuse at once. One subject gets half of the places."""
        with self._lock:
            if self._waiting.total() >= self.size or 2 * self._waiting[subject] >= self.size:
                raise BusyError(
                    f"Too many requests are waiting for {self._waiting_for}. Try again in a moment."
                )
            self._waiting += Counter([subject])
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= Counter([subject])


READS = Room("waiting_reads", "a Genie or a host")
LOGINS = Room("waiting_logins", "a login")
ROOMS = (READS, LOGINS)
