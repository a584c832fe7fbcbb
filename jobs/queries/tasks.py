"""Read tasks. Everyone may see state and cost, and only an Agent's team what was said and done."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.spend.budgets import Standing
from fleet.store import access, agents, chats, marquees, spend, tasks, transcripts, turns
from fleet.store.agents import Agent
from fleet.store.chats import Chat
from fleet.store.db import Db
from fleet.store.tasks import Task
from fleet.store.transcripts import Result
from fleet.tasks.states import State
from jobs.rules import task_budgets
from jobs.rules.tasks import right_to

LISTED_REPLY_CHARACTERS = 2000


@dataclass(frozen=True)
class Seen:
    """A task as one actor may see it."""

    task: Task
    agent: Agent
    chat: Chat | None
    marquee: str
    may_read: bool
    spent: spend.Sum
    result: Result = Result()  # noqa: RUF009 - it is frozen
    requests: Sequence[dict[str, str]] = ()

    @property
    def standing(self) -> Standing:
        return task_budgets.standing(self.task, self.agent, self.spent)


def listing(
    db: Db,
    actor: Actor,
    states: Sequence[State],
    agent_id: UUID | None,
    skip: int,
    count: int,
    marquee_id: UUID | None = None,
) -> list[Seen]:
    """List tasks, each with the start of its reply."""
    actor.require(Right.SEE, agents.get(db, agent_id) if agent_id else None)
    agent_ids = [agent_id] if agent_id else actor.scope.agents
    found = tasks.search(db, states, agent_ids, marquee_id, skip, count)
    listed = _joined(db, actor, found)
    readable = [each.task.id for each in listed if each.may_read]
    replies = transcripts.starts_of_replies(db, readable, LISTED_REPLY_CHARACTERS)
    return [dataclasses.replace(e, result=Result(replies.get(e.task.id, ""))) for e in listed]


def show(db: Db, actor: Actor, task_id: UUID) -> Seen:
    task = tasks.get(db, task_id)
    actor.require(Right.SEE, agents.get(db, task.agent_id))
    [seen] = _joined(db, actor, [task])
    if not seen.may_read:
        return seen
    requests = turns.last(db, task_id).unanswered
    return dataclasses.replace(seen, result=transcripts.result(db, task_id), requests=requests)


def require_reading(db: Db, actor: Actor, task_id: UUID) -> None:
    task = tasks.get(db, task_id)
    agent = agents.get(db, task.agent_id)
    if not access.may(db, actor, Right.TASK, agent):
        access.check(db, actor, right_to(task.kind), agent)


def version(db: Db, actor: Actor, task_id: UUID) -> int:
    task = tasks.get(db, task_id)
    actor.require(Right.SEE, agents.get(db, task.agent_id))
    return task.version


def _joined(db: Db, actor: Actor, listed: list[Task]) -> list[Seen]:
    owners = agents.with_ids(db, list({task.agent_id for task in listed}))
    agent_by_id, names = {agent.id: agent for agent in owners}, marquees.names(db)
    chat_ids = list({task.chat_id for task in listed if task.chat_id})
    chat_by_id: dict[UUID | None, Chat] = {chat.id: chat for chat in chats.with_ids(db, chat_ids)}
    permitted = {r: access.permitted(db, actor, r, owners) for r in (Right.TASK, Right.ASK)}
    joined, spent = [], spend.of_tasks(db, [task.id for task in listed])
    for task in (each for each in listed if each.agent_id in agent_by_id):
        may_read = task.agent_id in permitted[Right.TASK] | permitted[right_to(task.kind)]
        chat = chat_by_id.get(task.chat_id)
        marquee = names.get(chat.marquee_id, "") if chat else ""
        shown = task if may_read else _without_its_words(task)
        its_own = spent.get(task.id, spend.Sum())
        joined.append(Seen(shown, agent_by_id[task.agent_id], chat, marquee, may_read, its_own))
    return joined


def _without_its_words(task: Task) -> Task:
    detail = task.detail if task.state == "queued" else ""  # a failure may quote the CLI
    return dataclasses.replace(task, title="", detail=detail, problem="", base="", pull_request="")


def agents_that_take_them(db: Db, actor: Actor, right: Right) -> list[Agent]:
    """List the Agents that take tasks, and for which the actor has the right."""
    everyone = agents.every(db)
    permitted = access.permitted(db, actor, right, everyone)
    return [each for each in everyone if each.id in permitted and not each.why_no_tasks]
