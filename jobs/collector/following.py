"""Follow one turn: send its Genie what it is owed, and store each event once."""

import contextlib
import time
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from fleet.errors import FleetError
from fleet.store import chats, overview, tasks, transcripts, turns
from fleet.store.db import Db, transaction
from fleet.store.tasks import Task
from fleet.store.turns import Turn
from fleet.tasks.client import Link
from fleet.tasks.reports import End, Progress
from fleet.tasks.states import MOST_PROMPT_BYTES, OPEN
from jobs.collector import chores
from jobs.queue import queues
from jobs.rules import tasks as task_rules

# After this long, the Genie's address and secrets are read again.
LINK_SECONDS = 30
RETRY_SECONDS = 1
SHORTEST_ROUND_SECONDS = 0.05
# A runtime keeps below this by itself, but an agent can rewrite its runtime's files.
MOST_STORED_BYTES = 20_000_000
ROW_BYTES = 20


def follow(turn_id: UUID) -> None:
    """Go on until the turn is collected, its Genie is silent, or the link is due to be renewed."""
    with transaction() as db:
        if (chat_id := tasks.get(db, turns.get(db, turn_id).task_id).chat_id) is None:
            return
        genie = overview.get(db, chat_id)
        link = chores.link_to(db, genie)
    until = time.monotonic() + LINK_SECONDS
    with contextlib.closing(link):
        while time.monotonic() < until and step(turn_id, chat_id, link):
            time.sleep(SHORTEST_ROUND_SECONDS)


def step(turn_id: UUID, chat_id: UUID, link: Link) -> bool:
    """Make one exchange with the Genie, and return whether another should follow at once."""
    with transaction() as db:
        turn = turns.get(db, turn_id)
        task, chat = tasks.get(db, turn.task_id), chats.get(db, chat_id)
        if turn.stage == "collected" or task.chat_id != chat_id or chat.status == "stopped":
            return False
        # A container that is about to be replaced must not begin anything.
        is_early = _is_to_start(turn, chat) and (chat.status, chat.wanted) != ("running", "run")
        asked = None if is_early else _what_is_owed(db, task, turn, chat)
    try:
        progress = link.sync(task.id, turn.id, asked) if asked else None
    except FleetError as error:
        progress = Progress.model_construct(refusal=str(error))
    except OSError:
        progress = None
    with transaction() as db:
        before = task = tasks.get(db, task.id, lock=True) if _is_news(turn, progress) else task
        now = turns.get(db, turn_id)
        # Anything else means that another collector came first, or that the task has moved.
        is_current = (now.cursor, now.stage, task.chat_id) == (turn.cursor, turn.stage, chat_id)
        if is_current and _is_news(turn, progress):
            task = _store(db, task, now, progress) if progress else _note_silence(db, task, now)
    if task.state != before.state and task.state in task_rules.NEWS:
        queues.enqueue_deliveries()
    if not progress:
        time.sleep(RETRY_SECONDS)
    return bool(progress)


def _is_to_start(turn: Turn, chat: chats.Chat) -> bool:
    """Only the volume that it was first sent to knows whether it has run."""
    is_wanted = turn.state == "queued" and not turn.cancelled_by
    return turn.stage == "sent" and is_wanted and turn.volume == chat.volume


def _what_is_owed(db: Db, task: Task, turn: Turn, chat: chats.Chat) -> dict[str, Any]:
    waiting = [each["id"] for each in turn.requests]
    asked = {
        "cursor": turn.cursor,
        "doing": turn.doing,
        "requests": waiting,
        "answers": {key: turn.answers[key] for key in waiting if key in turn.answers},
        "cancel": bool(turn.cancelled_by),
    }
    if _is_to_start(turn, chat):
        *earlier, (_, prompt) = turns.prompts(db, turn, MOST_PROMPT_BYTES)
        payloads = turns.payloads(db, [turn.id, *(key for key, _ in earlier)])
        asked["start"] = {
            "prompt": prompt,
            "payload": payloads.get(turn.id, ""),
            "title": task.title if turn.id in payloads else "",
            "earlier": [
                {"id": str(key), "prompt": text, "payload": payloads.get(key, "")}
                for key, text in earlier
            ],
            "ask": task.kind == "ask",
            "approval": task.approval,
            "base": task.base,
            "budget": task.budget_usd,
            "publish": task.wants_pull_request,
        }
    return asked


def _is_news(turn: Turn, progress: Progress | None) -> bool:
    """Whether there is anything to write. A turn that only goes on working costs no write."""
    if progress is None:
        return turn.silent_since is None
    known = (turn.cursor, turn.doing, turn.used_up_budget, [each["id"] for each in turn.requests])
    said = (
        progress.cursor,
        progress.doing,
        progress.used_up_budget,
        [each.id for each in progress.requests],
    )
    is_quiet = turn.stage == "accepted" and turn.state in OPEN and turn.silent_since is None
    return bool(progress.end or progress.refusal) or not is_quiet or said != known


def _note_silence(db: Db, task: Task, turn: Turn) -> Task:
    turn = turns.change(db, turn, silent_since=datetime.now(UTC))
    return task_rules.restate(db, task, turn) if turn.state in OPEN else task


def _store(db: Db, task: Task, turn: Turn, progress: Progress) -> Task:
    if progress.refusal:
        return task_rules.end(db, task, turn, "failed", progress.refusal)
    events = (
        [each.model_dump() for each in progress.events] if progress.cursor > turn.cursor else []
    )
    size = sum(ROW_BYTES + len("".join(event.values())) for event in events)
    if turn.stored_bytes < MOST_STORED_BYTES:
        transcripts.append(db, task.id, turn.number, *events)
    turn = turns.change(
        db,
        turn,
        cursor=max(progress.cursor, turn.cursor),
        stored_bytes=turn.stored_bytes + size,
        doing=progress.doing,
        used_up_budget=progress.used_up_budget,
        requests=[each.model_dump() for each in progress.requests],
        silent_since=None,
    )
    if progress.end:
        return _finish(db, task, turn, progress.end)
    if turn.stage == "sent":
        turn = turns.change(db, turn, stage="accepted")
    if progress.is_ending and turn.state not in OPEN:
        return tasks.change(db, task)
    return task_rules.restate(db, task, turns.change(db, turn, state="working"))


def _finish(db: Db, task: Task, turn: Turn, end: End) -> Task:
    if end.is_cut:
        transcripts.append(db, task.id, turn.number, {"kind": "text", "text": end.reply[:64_000]})
    if end.state in ("done", "cancelled"):
        turns.change(db, turn, sealed_prompt=None)
    is_last = turn.number == task.turn
    transcripts.save_result(db, task.id, end if is_last else End(state="done", changes=end.changes))
    more: dict[str, Any] = {}
    if changes := end.changes:
        more |= {"branch": changes.branch, "base": changes.base, "is_pushed": changes.is_pushed}
        more["changed_files"] = len(changes.files)
    if end.pull:
        more |= chores.after_publishing(task, end.pull)
    elif end.state == "done" and task.wants_pull_request and not task.chore:
        more["chore"] = "publish"  # it was asked for after the turn had begun
    return task_rules.end(db, task, turn, end.state, end.detail, **more)
