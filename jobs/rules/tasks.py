"""How a task's state changes, whoever causes that."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from fleet.access.policy import Right
from fleet.healing import notifications
from fleet.healing.notifications import Message
from fleet.settings import settings
from fleet.store import agents, chats, incidents, tasks, transcripts, turns
from fleet.store.db import Db
from fleet.store.tasks import SHORT_ID, Task
from fleet.store.turns import Turn
from fleet.tasks.states import OPEN, State

MOST_NAMED = 5
TITLE_CHARACTERS = 120
NEWS = {
    "waiting": "needs you",
    "done": "is done",
    "failed": "has failed",
    "interrupted": "was interrupted",
}


def right_to(kind: str) -> Right:
    return Right.ASK if kind == "ask" else Right.TASK


def title(prompt: str) -> str:
    first = " ".join(prompt.strip().partition("\n")[0].split())
    return first if len(first) <= TITLE_CHARACTERS else f"{first[: TITLE_CHARACTERS - 1]}…"


def set_state(db: Db, task: Task, turn: Turn, state: State, detail: str, **more: Any) -> Task:
    """Set a turn's state, which is the task's too unless a later turn has been asked for."""
    if state != turn.state:
        turns.change(db, turn, state=state)
    if turn.number != task.turn:
        return tasks.change(db, task, **more)
    is_news = state != task.state
    since = {"changed_at": datetime.now(UTC)} if is_news else {}
    task = tasks.change(db, task, state=state, detail=detail, **since, **more)
    if is_news and state in NEWS and task.kind == "task":
        said = f"{task.author} handed it over."
        said += " A budget is used up." if state == "waiting" and turn.used_up_budget else ""
        said += f" Its pull request: {task.pull_request}" if task.pull_request else ""
        notify(db, task, state, NEWS[state], said)
    return task


def restate(db: Db, task: Task, turn: Turn) -> Task:
    """Set the state of a turn that is with its Genie, from what is known of it."""
    state: State = "waiting" if turn.unanswered or turn.used_up_budget else "working"
    detail = (
        f"{turn.used_up_budget} It goes on when that is raised."
        if turn.used_up_budget
        else turn.doing
    )
    if turn.stage == "sent":
        state, detail = "queued", "Handing it to its Genie."
    if turn.cancelled_by:
        detail = f"{turn.cancelled_by} has cancelled it, and its Genie is still to confirm that."
    if turn.silent_since:
        since = f"{turn.silent_since.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        detail = f"{detail} Its Genie has not answered since {since}.".strip()
    return set_state(db, task, turn, state, detail)


def end(db: Db, task: Task, turn: Turn, state: State, detail: str, **more: Any) -> Task:
    """End a turn of which nothing more will be heard."""
    if turn.cancelled_by and state in ("cancelled", "interrupted"):
        state, detail = "cancelled", f"Cancelled by {turn.cancelled_by}."
    turns.change(
        db, turn, stage="collected", requests=[], answers={}, silent_since=None, used_up_budget=""
    )
    transcripts.append(db, task.id, turn.number, {"kind": "end", "status": state, "text": detail})
    return set_state(db, task, turn, state, detail, **more)


def interrupt_all(db: Db, chat_ids: list[UUID], reason: str) -> None:
    """End the open tasks of Genies that will never be heard from again."""
    for found in tasks.on_chats(db, chat_ids, OPEN):
        task = tasks.get(db, found.id, lock=True)
        if task.is_open:
            end(db, task, turns.last(db, task.id), "interrupted", reason)
    tasks.let_go_of(db, chat_ids)


def interruption(db: Db, chat_ids: list[UUID]) -> str:
    """Say what a stop of these Genies would interrupt. It quotes no prompt, so all may read it."""
    named = names(turns.under_way(db, chat_ids))
    return named and f"This interrupts {named}."


def interruption_of_agent(db: Db, agent_id: UUID) -> str:
    return interruption(db, [chat.id for chat in chats.of_agent(db, agent_id)])


def names(under_way: list[Turn]) -> str:
    ids = [turn.task_id.hex[:SHORT_ID] for turn in under_way]
    more = f" and {len(ids) - MOST_NAMED} more" if ids[MOST_NAMED:] else ""
    return f"the task{'s' if ids[1:] else ''} {', '.join(ids[:MOST_NAMED])}{more}" if ids else ""


def notify(db: Db, task: Task, state: str, news: str, detail: str) -> None:
    """Owe each channel a message. It has none of the task's text, since anyone may read there."""
    if not (channels := [each.id for each in notifications.channels()]):
        return
    agent, panel = agents.get(db, task.agent_id), settings().public_url.rstrip("/")
    message = Message(
        id=f"{task.id}-{task.version}",
        state=state,
        kind="task",
        subject=agent.name,
        title=f"{agent.name}: task {task.short_id} {news}",
        detail=detail,
        at=task.changed_at.isoformat(),
        url=panel and f"{panel}/tasks/{task.id}",
    )
    incidents.owe_message(db, asdict(message), channels)
