"""What the data volume remembers of each task and of each of its turns."""

import json
import os
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from runtime.genie import config, reading

Json = dict[str, Any]


class TaskError(Exception):
    """A turn or a chore cannot go on. The message is for its user."""


@dataclass
class Task:
    id: str
    # The CLI's conversation, and the turns whose prompts it has received.
    provider: str = ""
    session: str = ""
    heard: list[str] = field(default_factory=list)
    # What a person has allowed for the whole task.
    grants: list[str] = field(default_factory=list)
    # Its repository, if it has one. `head` is its last commit, and `pushed` the last one pushed.
    url: str = ""
    base: str = ""
    directory: str = ""
    has_folder: bool = False
    head: str = ""
    pushed: str = ""
    title: str = ""
    pull_number: int = 0

    @classmethod
    def load(cls, task_id: str) -> Self:
        stored = read(folder() / task_id / "task.json") or {}
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known["id"] = task_id
        return cls(**known)

    def save(self) -> None:
        write(folder() / self.id / "task.json", asdict(self))

    @property
    def name(self) -> str:
        return self.id.replace("-", "")[:12]

    @property
    def branch(self) -> str:
        return f"genie/{self.name}"

    @property
    def work_folder(self) -> Path:
        return config.TASKS / self.name

    @property
    def start_folder(self) -> Path:
        return self.work_folder / self.directory


@dataclass(frozen=True)
class TurnFiles:
    """A turn is accepted once `start` exists, and over once `end` does."""

    task_id: str
    id: str

    @property
    def start(self) -> Path:
        return folder() / self.task_id / f"{self.id}.start"

    @property
    def events(self) -> Path:
        return self.start.with_suffix(".events")

    @property
    def end(self) -> Path:
        return self.start.with_suffix(".end")

    @property
    def unlisted(self) -> Path:
        """Exists for an ask that came straight to the Genie, until a control plane collects it."""
        return self.start.with_suffix(".unlisted")


def folder() -> Path:
    return config.RECORDS / "tasks"


def turns(suffix: str = ".start", task_id: str = "*") -> list[TurnFiles]:
    return [
        TurnFiles(path.parent.name, path.stem) for path in folder().glob(f"{task_id}/*{suffix}")
    ]


def read(path: Path) -> Json | None:
    try:
        return dict(json.loads(reading.read_text(path)))
    except (OSError, ValueError, TypeError):
        return None


def write(path: Path, document: Json) -> None:
    """Replace a file so that it outlives a power cut, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        json.dump(document, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    parent = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
