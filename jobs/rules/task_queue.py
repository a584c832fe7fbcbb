"""Give an Agent's stored turns to its Genies, and tell the others what they wait for."""

from dataclasses import dataclass
from uuid import UUID

from fleet.errors import NotFoundError
from fleet.store import access, agents, chats, marquees, sleep, spend, tasks, turns, users
from fleet.store.agents import Agent
from fleet.store.chats import Chat
from fleet.store.db import Db, database_identity
from fleet.store.events import JOB
from fleet.store.turns import Stored
from fleet.tasks import placement
from fleet.tasks.states import State
from jobs.rules import task_budgets
from jobs.rules import tasks as task_rules

RESTORED = "The database was restored, so it may have run already. Reply to let it run."
NO_BUDGET = "Waiting for a budget: its Agent's for this month is used up."


@dataclass(frozen=True)
class _Step:
    turn: Stored
    state: State
    detail: str
    chat: Chat | None = None
    sleeper: Chat | None = None


def has_news(db: Db, agent_id: UUID) -> bool:
    """Whether `advance` would change anything. This takes no lock and writes nothing."""
    return bool(_steps(db, agents.get(db, agent_id)))


def advance(db: Db, agent_id: UUID) -> list[Chat]:
    """Place what can be placed. Return the chats that were woken, for the caller to enqueue."""
    # Under these locks, no edit, stop or loss of access comes between a look and its step.
    access.hold(db, exclusively=False)
    woken = []
    for step in _steps(db, agents.get(db, agent_id, "FOR UPDATE")):
        task, turn = tasks.get(db, step.turn.task_id, lock=True), turns.get(db, step.turn.id)
        if turn.stage != "stored":
            continue
        if step.state != "queued":
            task_rules.end(db, task, turn, step.state, step.detail)
        elif step.chat:
            turns.change(db, turn, stage="sent", volume=step.chat.volume)
            tasks.change(db, task, chat_id=step.chat.id, detail=step.detail)
            if turn.author_id:  # their prompt can have the Genie's password read out
                access.note_visit(db, step.chat.id, turn.author_id)
        else:
            tasks.change(db, task, detail=step.detail)
        if step.sleeper:
            woken.append(sleep.wake(db, step.sleeper, JOB, f"For the task {task.short_id}."))
    return list(filter(None, woken))


def _steps(db: Db, agent: Agent) -> list[_Step]:
    names, here = marquees.names(db), database_identity(db)
    genies = {names[c.marquee_id]: c for c in chats.of_agent(db, agent.id) if c.marquee_id in names}
    stored = turns.stored(db, agent.id)
    senders = {(each.author_id, each.kind) for each in stored}
    shut_out = {each for each in senders if not _has_access(db, agent, *each)}
    at_rest = {chat.id for chat in genies.values() if not chat.is_on_call}
    # One task goes ahead to wait at its Genie, where a person is told of it. The rest stay here.
    standing = spend.standings(db, agent.id).get(agent.id)
    lacks_budget = standing and standing.is_used_up and turns.any_waits_for_a_budget(db, agent.id)
    steps, queued = [], []
    for turn in stored:
        if turn.requested_in != here:
            steps.append(_Step(turn, "interrupted", RESTORED))
        elif (turn.author_id, turn.kind) in shut_out:
            steps.append(_Step(turn, "cancelled", "Whoever sent it has lost access to its Agent."))
        elif turn.kind == "ask" and turn.chat_id in at_rest:  # its caller must not wait for ever
            steps.append(_Step(turn, "interrupted", "Its Genie does not run."))
        elif turn.kind == "task" and agent.why_no_tasks:
            steps.append(_Step(turn, "failed", agent.why_no_tasks))
        elif turn.kind == "task" and lacks_budget:
            steps += [_Step(turn, "queued", NO_BUDGET)] if turn.detail != NO_BUDGET else []
        else:
            queued.append(turn)
    places = placement.place(queued, genies, turns.load(db, agent.id), agent.tasks_at_once)
    return steps + [
        _placed(turn, place)
        for turn, place in zip(queued, places, strict=True)
        if place.chat or place.sleeper or place.detail != turn.detail
    ]


def _placed(turn: Stored, place: placement.Place) -> _Step:
    if turn.budget_usd and place.chat and "model" not in place.chat.at_gateway:
        return _Step(turn, "failed", task_budgets.NO_GATEWAY)
    return _Step(turn, "queued", place.detail, place.chat, place.sleeper)


def _has_access(db: Db, agent: Agent, user_id: UUID | None, kind: str) -> bool:
    if user_id is None:  # geniectl on the control plane's machine
        return True
    try:
        return access.may(db, users.get(db, user_id).actor, task_rules.right_to(kind), agent)
    except NotFoundError:
        return False
