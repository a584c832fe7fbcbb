"""Accept each turn once, give it a place, and report on it."""

import asyncio
import contextlib
import time
import traceback
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any

from runtime.genie.config import Config
from runtime.genie.tasks import chores, records, transcript
from runtime.genie.tasks.records import Json, Task, TaskError, TurnFiles
from runtime.genie.tasks.redaction import Redactor
from runtime.genie.tasks.turn import Turn

MOST_OPEN_TURNS = 1000
TIDY_SECONDS = 3600
UNKNOWN = {"state": "interrupted", "detail": "Its Genie has no record of this turn."}


class Desk:
    def __init__(
        self,
        settings: Config,
        current_secrets: Callable[[], Iterable[str]],
        until_ready: Callable[[], Awaitable[None]],
    ) -> None:
        self._until_ready = until_ready
        self._settings, self._current_secrets = settings, current_secrets
        self._redactor = Redactor(settings.tasks["secrets"])
        self._open: dict[TurnFiles, Turn] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._places = asyncio.Semaphore(settings.tasks["atOnce"])
        self._asking = asyncio.Lock()  # asks share one conversation
        self._task_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.last_worked = time.monotonic()
        self._unlisted = set(records.turns(".unlisted"))
        for files in set(records.turns()) - set(records.turns(".end")):
            start = {"prompt": "Interrupted work"} | (records.read(files.start) or {})
            turn = Turn(files, start, settings, self._redactor)
            self._keep(turn, turn.recover(self._task_locks[files.task_id]))

    @property
    def open_turns(self) -> list[Turn]:
        return [turn for turn in self._open.values() if turn.end is None]

    @property
    def is_working(self) -> bool:
        """Whether a turn or a chore is under way."""
        has_a_chore = any(lock.locked() for lock in self._task_locks.values())
        return bool(self.open_turns or has_a_chore)

    def folders_in_use(self) -> list[Path]:
        return [turn.folder for turn in self.open_turns if turn.folder]

    def accept(self, files: TurnFiles, start: Json) -> None:
        if files.start.exists() or files.end.exists():
            return
        if len(self._open) >= MOST_OPEN_TURNS:
            raise TaskError(f"{MOST_OPEN_TURNS:,} turns are open here already.")
        # Before it runs, so that a crash cannot make it run again.
        kept = {key: self._redactor.clean(str(start.get(key, ""))) for key in ("prompt", "title")}
        records.write(files.start, kept)
        self.learn_secrets()
        turn = Turn(files, start, self._settings, self._redactor)
        self._keep(turn, turn.run(lambda: self._place(turn)))

    async def ask(self, text: str) -> Json:
        """Run an ask that no control plane knows of yet, and return its end."""
        files = TurnFiles(task_id := str(uuid.uuid4()), task_id)
        self.accept(files, {"prompt": text, "ask": True})
        files.unlisted.touch()
        self._unlisted.add(files)
        turn = self._open[files]
        await turn.over.wait()
        return {"task": task_id, **(turn.end or {})}

    def unlisted(self, most: int) -> dict[str, str]:
        """Name some of those asks, each with the start of its prompt."""
        starts = {each.id: records.read(each.start) or {} for each in list(self._unlisted)[:most]}
        texts = {key: start.get("prompt", "")[:2000] for key, start in starts.items()}
        return {key: text.encode(errors="replace").decode() for key, text in texts.items()}

    async def sync(self, files: TurnFiles, asked: Json) -> Json:
        """Pass on a start, answers and a cancellation, and return what has happened since."""
        if asked.get("start"):
            self.accept(files, asked["start"])
        elif not files.start.exists() and not files.end.exists():
            records.write(files.end, UNKNOWN)  # so that a start that is still on its way is void
        if files in self._unlisted:
            self._unlisted.discard(files)
            files.unlisted.unlink(missing_ok=True)
        cursor = asked.get("cursor", 0)
        if turn := self._open.get(files):
            for request_id, answer in asked.get("answers", {}).items():
                turn.answer(request_id, answer)
            if asked.get("cancel"):
                turn.stop("cancelled", "")
            await self._wait_for_news(turn, asked)
        events, cursor = transcript.read(files.events, cursor)
        news = {"events": events, "cursor": cursor}
        if turn and turn.end is None:
            return news | {
                "doing": turn.doing,
                "requests": turn.requests,
                "used_up_budget": turn.used_up_budget,
                "is_ending": turn.is_ending,
            }
        if events:
            return news | {"is_ending": True}
        return news | {"end": (turn and turn.end) or records.read(files.end) or UNKNOWN}

    async def publish(self, task_id: str, body: str) -> Json:
        async with self._task_locks[task_id]:
            return await chores.publish(Task.load(task_id), self._settings, self._redactor, body)

    async def discard(self, task_id: str) -> Json:
        async with self._task_locks[task_id]:
            return await chores.discard(Task.load(task_id), self._settings)

    def learn_secrets(self) -> None:
        self._redactor.add(self._current_secrets())

    async def keep_tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            await self.tidy()

    async def tidy(self) -> None:
        for task_id in {files.task_id for files in records.turns()}:
            if self._task_locks[task_id].locked():
                continue
            try:
                async with self._task_locks[task_id]:
                    await chores.tidy(Task.load(task_id), self._settings)
            except Exception:  # noqa: BLE001 - an agent can do anything to these files
                traceback.print_exc()

    async def _wait_for_news(self, turn: Turn, asked: Json) -> None:
        events = turn.files.events
        is_behind = events.exists() and events.stat().st_size > asked.get("cursor", 0)
        seen = [asked.get("doing"), asked.get("requests", [])]
        if is_behind or turn.end or seen != [turn.doing, [each["id"] for each in turn.requests]]:
            return
        turn.transcript.changed.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(turn.transcript.changed.wait(), asked.get("wait", 0))

    @contextlib.asynccontextmanager
    async def _place(self, turn: Turn) -> AsyncIterator[None]:
        place = self._asking if turn.is_ask else self._places
        async with self._task_locks[turn.files.task_id], place:
            turn.begin("Waiting for its Genie's workspace.")
            await self._until_ready()
            yield

    def _keep(self, turn: Turn, course: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            await course
            self.last_worked = time.monotonic()
            del self._open[turn.files]  # not if its end could not be written, as on a full disk

        self._open[turn.files] = turn
        running = asyncio.create_task(run())
        self._running.add(running)
        running.add_done_callback(self._running.discard)
