"""Decide what a turn may do, and hold the requests that wait for a person.

The CLI always asks, and this module answers, so a mode means the same for every provider.
"""

import asyncio
import hashlib
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runtime.genie.tasks.records import Json, Task
from runtime.genie.tasks.redaction import Redactor
from runtime.genie.tasks.transcript import MOST_EVENT_CHARACTERS, Transcript

MODES = ("ask", "edits", "unattended")  # the strictest first
# An edit of these can make Git or a CLI run a command, so it is no plain edit.
SETTINGS = {
    *(".git", ".agents", ".claude", ".codex", ".gemini", ".opencode"),
    *(".mcp.json", ".env", "opencode.json", "opencode.jsonc"),
}
PLAIN_EDITS = "every edit in its folder"


@dataclass(frozen=True)
class Action:
    kind: Literal["command", "edit", "tool"]
    title: str
    exactly: str
    paths: tuple[Path, ...] = ()

    def is_plain_edit_in(self, folder: Path) -> bool:
        # A CLI may take a relative path from another folder, or expand its "~".
        if not self.paths or not all(path.is_absolute() for path in self.paths):
            return False
        return all(
            path.is_relative_to(folder)
            and not SETTINGS.intersection(path.relative_to(folder).parts)
            for path in map(Path.resolve, self.paths)
        )


class Approvals:
    def __init__(self, mode: str, task: Task, transcript: Transcript, redactor: Redactor) -> None:
        self.mode = mode
        self.has_notes = asyncio.Event()
        self._task, self._transcript, self._redactor = task, transcript, redactor
        self._waiting: dict[str, tuple[Json, asyncio.Future[Json]]] = {}
        self._notes: list[str] = []

    @property
    def requests(self) -> list[Json]:
        return [request for request, answer in self._waiting.values() if not answer.done()]

    async def decide(self, action: Action) -> bool | None:
        """Return whether the action may run, or None if its request was withdrawn."""
        covers, grant = self._scope(action)
        by_mode = self.mode == "unattended" or (self.mode == "edits" and grant == PLAIN_EDITS)
        if by_mode or grant in self._task.grants:
            return True
        answer = await self._wait(action.kind, action.title, action.exactly, covers)
        if not answer:
            return None
        if answer["decision"] == "allow-task":
            self._task.grants.append(grant)
            self._task.save()
        if answer["decision"] == "deny" and answer.get("text"):
            self._notes += [f"<denied>{action.title}</denied>", answer["text"]]
            self.has_notes.set()
        return answer["decision"] in ("allow", "allow-task")

    async def question(self, text: str) -> str:
        answer = await self._wait("question", "It has a question", text, "")
        return str(answer.get("text", "")) if answer.get("decision") == "answer" else ""

    def answer(self, request_id: str, answer: Json) -> None:
        """Take an answer. One that is repeated, or comes too late, does nothing."""
        request, future = self._waiting.get(request_id, ({}, None))
        if future and not future.done():
            future.set_result(answer)
            self._transcript.add(
                "answer",
                key=str(answer.get("by", "")),
                status=answer["decision"],
                title=request["title"],
                text=request["text"],
                output=str(answer.get("text", "")),
            )

    def withdraw_all(self) -> None:
        for _, future in self._waiting.values():
            if not future.done():
                future.set_result({})

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        self.has_notes.clear()
        return notes

    def _scope(self, action: Action) -> tuple[str, str]:
        """Say what "allow for this task" would cover, and return the key that it is kept under."""
        if action.is_plain_edit_in(self._task.work_folder):
            return PLAIN_EDITS, PLAIN_EDITS
        # Its title is left out if it can be, since a model words that anew each time.
        same = [action.kind, action.title if action.kind != "command" else "", action.exactly]
        digest = hashlib.sha256(ascii(same).encode()).hexdigest()
        return (
            "this very command" if action.kind == "command" else "this call, as it is shown",
            digest,
        )

    async def _wait(self, kind: str, title: str, text: str, covers: str) -> Json:
        request = {
            "id": uuid.uuid4().hex[:12],
            "kind": kind,
            "title": self._redactor.cut(title, 300),
            "text": self._redactor.cut(text, MOST_EVENT_CHARACTERS),
            "covers": covers,
        }
        answer = asyncio.get_running_loop().create_future()
        self._waiting[request["id"]] = request, answer
        self._transcript.flush()
        self._transcript.changed.set()
        try:
            return dict(await answer)
        finally:
            del self._waiting[request["id"]]
            self._transcript.changed.set()
