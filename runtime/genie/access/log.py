"""A copy of what the server prints, so that the panel can read it without the host's Docker."""

import contextlib
import io
import sys
from collections import deque
from datetime import UTC, datetime
from typing import TextIO

from runtime.genie import reading
from runtime.genie.config import SCRATCH

# So that the last words before a crash are still there after the restart.
FILE = SCRATCH / "log"
MOST_LINES, MOST_CHARACTERS = 5000, 200_000


class Log:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=MOST_LINES)
        self._file: TextIO | None = None

    def follow_the_output(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._lines.extend(io.StringIO(reading.read_text(FILE)))
        self._begin_the_file()
        sys.stdout, sys.stderr = _Copying(sys.stdout, self), _Copying(sys.stderr, self)

    def add(self, line: str) -> None:
        self._lines.append(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z {line}\n")
        with contextlib.suppress(OSError):  # the disk may be full
            if self._file:
                self._file.write(self._lines[-1])
                if self._file.tell() > 5 * MOST_CHARACTERS:
                    self._begin_the_file()

    def last(self, count: int) -> str:
        """Return the last lines. None is cut, since part of a secret would not be recognised."""
        lines, size = [], 0
        for line in reversed(list(self._lines)[-count:]):
            if (size := size + len(line)) > MOST_CHARACTERS:
                break
            lines.append(line)
        return "".join(reversed(lines))

    def _begin_the_file(self) -> None:
        with contextlib.suppress(OSError):
            SCRATCH.mkdir(exist_ok=True)
            FILE.unlink(missing_ok=True)
            self._file = FILE.open("x", buffering=1, errors="replace")
            self._file.write(self.last(MOST_LINES))


class _Copying(io.TextIOBase):
    def __init__(self, stream: TextIO, log: Log) -> None:
        self._stream, self._log, self._begun = stream, log, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        for line in lines:
            self._log.add(line)
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()
