"""One turn's events: a line of JSON for each, which readers find by its position in the file."""

import asyncio
import json
from pathlib import Path

from runtime.genie.tasks.records import Json
from runtime.genie.tasks.redaction import Redactor

MOST_EVENT_CHARACTERS = 64_000
MOST_REPLY_CHARACTERS = 1_000_000
MOST_BYTES = 10_000_000
BATCH_BYTES = 256_000
# Streamed text is gathered this long, so that an event is more than a word.
GATHER_SECONDS = 0.1
FULL = "The transcript of this turn has reached its limit. The work goes on, and is not recorded."


class Transcript:
    def __init__(self, path: Path, redactor: Redactor) -> None:
        self.changed = asyncio.Event()
        self.has_tool_calls = False
        self._path, self._redactor = path, redactor
        self._size = 0
        self._kind, self._gathered = "text", ""
        self._reply, self._reply_is_over = "", False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_full(self) -> bool:
        return self._size >= MOST_BYTES

    def say(self, kind: str, text: str) -> None:
        """Add a piece of streamed `text` or `thought`."""
        if kind != self._kind:
            self.flush()
        self._kind = kind
        for start in range(0, len(text), MOST_EVENT_CHARACTERS // 4):
            self._gathered += text[start : start + MOST_EVENT_CHARACTERS // 4]
            if len(self._gathered) >= MOST_EVENT_CHARACTERS // 4:
                self._write_safe_part()
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._on_time)

    def add(self, kind: str, **fields: str) -> None:
        self.flush()
        self.has_tool_calls |= kind == "tool"
        cut = {
            name: self._redactor.cut(text, MOST_EVENT_CHARACTERS) for name, text in fields.items()
        }
        self._write({"kind": kind, **cut})

    def end_message(self) -> None:
        """Note that what was said so far led up to a tool call, so later text is the reply."""
        self.flush()
        self._reply_is_over = True

    def flush(self) -> None:
        text, self._gathered = self._redactor.clean(self._gathered), ""
        self._write_text(text)

    def reply(self) -> str:
        self.flush()
        if len(self._reply) > MOST_REPLY_CHARACTERS:
            return f"{self._reply[:MOST_REPLY_CHARACTERS]}\n[The rest is left out]"
        return self._reply

    def _on_time(self) -> None:
        self._timer = None
        self._write_safe_part()

    def _write_safe_part(self) -> None:
        text, self._gathered = self._redactor.split(self._gathered)
        self._write_text(text)

    def _write_text(self, text: str) -> None:
        if not text:
            return
        if self._kind == "text" and self._reply_is_over:
            self._reply, self._reply_is_over = "", False
        if self._kind == "text" and len(self._reply) <= MOST_REPLY_CHARACTERS:
            self._reply += text
        self._write({"kind": self._kind, "text": text})

    def _write(self, event: Json) -> None:
        if self.is_full:
            return
        line = json.dumps(event) + "\n"
        self._size += len(line)
        if self.is_full:
            line = json.dumps({"kind": "cut", "text": FULL}) + "\n"
        try:
            with self._path.open("a") as file:
                file.write(line)
        except OSError:
            self._size = MOST_BYTES  # half a line may be there, and nothing must follow it
        self.changed.set()


def read(path: Path, cursor: int) -> tuple[list[Json], int]:
    """Return a batch of the events after the cursor, and the cursor that follows them."""
    events = []
    try:
        with path.open("rb") as file:
            file.seek(cursor)
            for line in file.readlines(BATCH_BYTES):
                if line.endswith(b"\n"):
                    events.append(json.loads(line))
                    cursor += len(line)
    except (FileNotFoundError, ValueError):
        pass  # nothing was said, or a power cut has garbled the rest
    return events, cursor
