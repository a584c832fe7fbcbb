"""Hand over a task or an ask, reply to it, answer it, and end it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self, get_args
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator

from fleet.access.policy import Actor, Right
from fleet.access.redaction import Redactor
from fleet.agents.config import Approval
from fleet.agents.fields import BranchName, Line
from fleet.errors import Agreed, FleetError, ForbiddenError
from fleet.genies import gate
from fleet.spend.prices import Dollars, dollars
from fleet.store import access, agents, chats, events, marquees, overview, tasks, transcripts, turns
from fleet.store.agents import Agent
from fleet.store.chats import Chat
from fleet.store.db import Db, transaction
from fleet.store.tasks import Task
from fleet.support.validation import ANY_CASE, Input, confirms, plainly, storable
from fleet.tasks.states import MOST_PROMPT_BYTES, MOST_QUEUED, Decision
from jobs.actions import chats as chat_actions
from jobs.queue import queues
from jobs.rules import task_budgets, task_queue
from jobs.rules import tasks as task_rules

MOST_NOTE_CHARACTERS = 20_000
NO_REPOSITORY = "A pull request needs a repository. Give the Agent one in its settings."


def _prompt(text: str) -> str:
    if not storable(text).strip():
        raise ValueError("Say what it should do")
    if len(text.encode()) > MOST_PROMPT_BYTES:
        raise ValueError("It is larger than 1 MB")
    return text


Text = Annotated[str, BeforeValidator(lambda text: str(text).replace("\r\n", "\n"))]


class Message(Input):
    """What is said to a task, and where it should run."""

    text: Annotated[Text, AfterValidator(_prompt)]
    marquee_id: UUID | None = None
    start: bool = False  # a Genie, if none runs
    key: Line = ""  # a repeat with the same one does nothing
    payload: str = ""  # what a webhook brought, which is not to be trusted
    title: str = ""  # in place of the text's first line


class Terms(Input):
    approval: Annotated[Literal["", Approval], ANY_CASE] = ""
    base: BranchName = ""
    pull_request: bool = False
    budget_usd: Dollars = 0  # 0 means the Agent's


@dataclass(frozen=True)
class Handed:
    task: Task
    notice: str = ""
    chats: Sequence[Chat] = ()  # those that were started or woken for it

    def enqueued(self) -> Self:
        """Enqueue what it has set going. Call this after the commit."""
        for chat in self.chats:
            queues.enqueue_chat(chat)
        return self


def message(**fields: object) -> Message:
    with plainly():
        return Message.model_validate(fields)


def terms(**fields: object) -> Terms:
    with plainly():
        return Terms.model_validate(fields)


def run(actor: Actor, agent_id: UUID, said: Message, given: Terms, agreed: Agreed = None) -> Handed:
    with transaction() as db:
        handed = apply_run(db, actor, agent_id, said, given, agreed)
    return handed.enqueued()


def apply_run(
    db: Db, actor: Actor, agent_id: UUID, said: Message, given: Terms, agreed: Agreed = None
) -> Handed:
    actor, agent = _enter(db, actor, Right.TASK, agent_id)
    if repeated := _repeated(db, agent, said, given):
        return Handed(repeated)
    check_terms(db, actor, agent, given)
    chat, started = _genie_for(db, actor, agent, said, None, agreed)
    wanted = {"approval": given.approval, "base": given.base, "budget_usd": given.budget_usd}
    task = _create(
        db, actor, agent, "task", chat, said, wants_pull_request=given.pull_request, **wanted
    )
    return _add_turn(db, actor, agent, task, said, given, started)


def ask(actor: Actor, chat_id: UUID, said: Message) -> Task:
    with transaction() as db:
        actor, agent = _enter(db, actor, Right.ASK, chats.get(db, chat_id).agent_id)
        if repeated := _repeated(db, agent, said, chat_id):
            return repeated
        genie = overview.get(db, chat_id)
        if not genie.chat.is_on_call:
            state = "has failed" if genie.chat.live else "is stopped"
            raise FleetError(f"{agent.name} {state} on {genie.marquee.name}. Start it first.")
        task = _create(db, actor, agent, "ask", genie.chat, said)
        events.record(db, actor, "asked", chat_id, f"Task {task.short_id}.")
        handed = _add_turn(db, actor, agent, task, said, chat_id)
    return handed.enqueued().task


def reply(actor: Actor, task_id: UUID, said: Message, agreed: Agreed = None) -> Handed:
    """Begin another turn, in the same conversation and branch."""
    with transaction() as db:
        handed = apply_reply(db, actor, task_id, said, agreed)
    return handed.enqueued()


def apply_reply(
    db: Db, actor: Actor, task_id: UUID, said: Message, agreed: Agreed = None
) -> Handed:
    actor, agent = _enter(db, actor, Right.TASK, tasks.get(db, task_id).agent_id)
    if repeated := _repeated(db, agent, said, task_id):
        return Handed(repeated)
    task = tasks.get(db, task_id, lock=True)
    _check_it_is_at_rest(task, "replied to")
    if agent.why_no_tasks:
        raise FleetError(agent.why_no_tasks)
    chat, started = _genie_for(db, actor, agent, said, task.chat_id, agreed)
    transcripts.forget_reply(db, task_id)
    task = tasks.change(db, task, chat_id=chat and chat.id, is_expired=False, chore="")
    return _add_turn(db, actor, agent, task, said, task_id, started)


def answer(actor: Actor, task_id: UUID, request_id: str, decision: Decision, text: str) -> Task:
    """Answer one request of the running turn. The first answer to it is the one that counts."""
    text = text.replace("\r\n", "\n").strip()
    if len(text) > MOST_NOTE_CHARACTERS or "\0" in text:
        raise FleetError(f"Give at most {MOST_NOTE_CHARACTERS:,} characters, and no NUL.", "text")
    if decision == "answer" and not text:
        raise FleetError("Fill this in.", "text")
    if decision.startswith("allow") and text:
        raise FleetError("A note goes with a denial only. Remove it, or deny.", "text")
    with transaction() as db:
        actor = access.admit(db, actor)
        task = _locked(db, actor, task_id, Right.TASK if decision == "answer" else Right.APPROVE)
        turn = turns.last(db, task_id)
        given = {"decision": decision, "text": text, "by": actor.name}
        if (earlier := turn.answers.get(request_id)) == given:
            return task
        request = next((each for each in turn.unanswered if each["id"] == request_id), None)
        if request is None:
            why = f"{earlier['by']} has answered it" if earlier else "it no longer waits"
            raise FleetError(f"Nothing was done about that request: {why}.")
        if decision != "deny" and (decision == "answer") != (request["kind"] == "question"):
            raise FleetError("A question takes an answer, and anything else an approval.")
        if actor.user_id and task.chat_id:
            access.note_visit(db, task.chat_id, actor.user_id)
        _audit(db, actor, f"task-{decision}", task)
        turn = turns.change(db, turn, answers=turn.answers | {request_id: given})
        return task_rules.restate(db, task, turn)


def cancel(actor: Actor, task_id: UUID, turn_number: int | None = None) -> Task:
    """End the open turn or give an interrupted one up, unless the caller has not seen it."""
    with transaction() as db:
        task = _locked(db, actor, task_id, task_rules.right_to(tasks.get(db, task_id).kind))
        turn = turns.last(db, task_id)
        if turn_number not in (None, turn.number):
            raise FleetError("Nothing was cancelled: someone has begun another turn since.")
        if turn.cancelled_by:
            return task
        if not task.is_open and task.state != "interrupted":
            raise FleetError(f"Nothing was cancelled: it is {task.state} already.")
        _audit(db, actor, "task-cancel", task)
        if task.state == "interrupted":
            return _give_up(db, actor, task)
        turn = turns.change(db, turn, cancelled_by=actor.name)
        if turn.stage == "stored":
            return task_rules.end(db, task, turn, "cancelled", "")
        return task_rules.restate(db, task, turn)


def set_budget(actor: Actor, task_id: UUID, usd: object) -> Task:
    """Give the task a budget of its own, for all its turns together. 0 gives it its Agent's."""
    budget = terms(budget_usd=usd).budget_usd
    with transaction() as db:
        task = _locked(db, actor, task_id, Right.TASK)
        agent = agents.get(db, task.agent_id)
        task_budgets.check(db, actor, agent, budget)
        chat = chats.get(db, task.chat_id) if task.chat_id else None
        if budget and chat and chat.status == "running" and "model" not in chat.at_gateway:
            raise FleetError(task_budgets.NO_GATEWAY, "budget_usd")
        if budget != task.budget_usd:
            said = f"Task {task.short_id}: {dollars(budget) if budget else 'as its Agent'}."
            events.record(db, actor, "task-budget", task.agent_id, said)
        return tasks.change(db, task, budget_usd=budget)


def publish(actor: Actor, task_id: UUID) -> Task:
    """Ask for a pull request: now, or when the open turn is done. Later turns update it."""
    with transaction() as db:
        task = _locked(db, actor, task_id, Right.TASK)
        if task.is_open and task.kind == "task":
            if not (task.branch or agents.get(db, task.agent_id).git_url):
                raise FleetError(NO_REPOSITORY)
        else:
            _check_it_is_at_rest(task, "published")
            if not (task.branch and task.chat_id):
                raise FleetError("It has no branch on a Genie, so there is nothing to push.")
        _audit(db, actor, "task-publish", task)
        chore = "" if task.is_open else "publish"
        return tasks.change(db, task, wants_pull_request=True, chore=chore, problem="")


def discard(actor: Actor, task_id: UUID, confirmation: str, turn_number: int | None = None) -> Task:
    """Delete the task's folder and commits on its Genie. What was pushed stays on the forge."""
    with transaction() as db:
        task = _locked(db, actor, task_id, Right.TASK)
        agent = agents.get(db, task.agent_id)
        if not may_discard(actor, task, agent):
            raise ForbiddenError(
                "Only its author, its Agent's owner and admins can discard a task."
            )
        if task.is_discarded or task.chore == "discard":
            return task
        _check_it_is_at_rest(task, "discarded")
        if turn_number not in (None, task.turn):
            raise FleetError(
                "Nothing was deleted: it has had another turn since. Load the page again."
            )
        if not confirms(confirmation, agent.name):
            refusal = f"Nothing was deleted. To confirm, type the Agent's name: {agent.name}"
            raise FleetError(refusal, "confirm")
        _audit(db, actor, "task-discard", task)
        if task.state == "interrupted":
            task = _give_up(db, actor, task)
        if task.chat_id is None:
            return tasks.change(db, task, is_discarded=True)
        return tasks.change(db, task, chore="discard", problem="")


def may_discard(actor: Actor, task: Task, agent: Agent) -> bool:
    is_author = task.author_id is not None and task.author_id == actor.user_id
    return is_author or actor.standing(agent.owner_id) >= Right.PURGE.standing


def _give_up(db: Db, actor: Actor, task: Task) -> Task:
    """Take an interrupted task out of those that need a person."""
    turn = turns.change(db, turns.last(db, task.id), cancelled_by=actor.name)
    return task_rules.set_state(db, task, turn, "cancelled", f"Cancelled by {actor.name}.")


def _enter(db: Db, actor: Actor, right: Right, agent_id: UUID) -> tuple[Actor, Agent]:
    actor = access.admit(db, actor)
    return actor, access.lock_for_change(db, actor, right, agent_id)


def _locked(db: Db, actor: Actor, task_id: UUID, right: Right) -> Task:
    access.check(db, actor, right, agents.get(db, tasks.get(db, task_id).agent_id, "FOR SHARE"))
    return tasks.get(db, task_id, lock=True)


def check_terms(db: Db, actor: Actor, agent: Agent, given: Terms) -> None:
    if agent.why_no_tasks:
        raise FleetError(agent.why_no_tasks, "agent")
    modes = get_args(Approval)
    if given.approval and modes.index(given.approval) > modes.index(agent.approval):
        message = f"A task can only be stricter than its Agent, whose mode is {agent.approval}."
        raise FleetError(message, "approval")
    if given.pull_request and not agent.git_url:
        raise FleetError(NO_REPOSITORY, "pull_request")
    if given.base and not agent.git_url:
        raise FleetError("A base branch needs a repository, and the Agent has none.", "base")
    task_budgets.check(db, actor, agent, given.budget_usd)


def _check_it_is_at_rest(task: Task, done_to_it: str) -> None:
    if task.kind == "ask":
        raise FleetError(f"That is an ask, which cannot be {done_to_it}. Ask again, or run a task.")
    if task.is_open:
        raise FleetError(f"It cannot be {done_to_it} while it is {task.state}. Wait, or cancel it.")
    if task.is_discarded or task.chore == "discard":
        raise FleetError(f"It cannot be {done_to_it}: it was discarded. Hand over a new task.")


def _genie_for(
    db: Db, actor: Actor, agent: Agent, said: Message, own: UUID | None, agreed: Agreed
) -> tuple[Chat | None, chat_actions.Started | None]:
    """Return the Genie that must take the turn, if one must, and the start that it asks for."""
    gate.check_agent(agent.name, agent.current_status)
    marquee_id = said.marquee_id or (chats.get(db, own).marquee_id if own else None)
    choices = [c for c in chats.of_agent(db, agent.id) if marquee_id in (None, c.marquee_id)]
    started = None
    if said.start and not any(chat.is_on_call for chat in choices):
        started = chat_actions.apply_start(db, actor, agent.id, marquee_id, agreed)
    if marquee_id is None:
        return None, started
    chat, name = chats.find(db, agent.id, marquee_id), marquees.get(db, marquee_id).name
    if chat is None:
        raise FleetError(f"{agent.name} has never been started on {name}.", "marquee")
    if chat.wanted == "purge":
        raise FleetError(f"{agent.name} is being purged on {name}.", "marquee")
    return chat, started


def _create(
    db: Db, actor: Actor, agent: Agent, kind: str, chat: Chat | None, said: Message, **more: object
) -> Task:
    return tasks.create(
        db,
        agent_id=agent.id,
        chat_id=chat and chat.id,
        kind=kind,
        title=task_rules.title(_redactor(db, agent).clean(said.title or said.text)),
        author=actor.name,
        author_id=actor.user_id,
        **more,
    )


def _add_turn(
    db: Db,
    actor: Actor,
    agent: Agent,
    task: Task,
    said: Message,
    about: object,
    started: chat_actions.Started | None = None,
) -> Handed:
    if tasks.counts(db, ["queued"], agent.id)["queued"] - (task.turn == 0) >= MOST_QUEUED:
        raise FleetError(f"{agent.name} has {MOST_QUEUED:,} queued tasks already. Cancel some.")
    once = {"key": _key(agent, said), "fingerprint": _digest(said, about)} if said.key else {}
    turn = turns.create(db, task.id, task.turn + 1, said.text, author_id=actor.user_id, **once)
    redactor = _redactor(db, agent)
    for kind, text in (("prompt", said.text), ("payload", said.payload)):
        if text:
            shown = {"kind": kind, "key": actor.name, "text": redactor.clean(text)}
            transcripts.append(db, task.id, turn.number, shown)
    task = tasks.change(db, task, turn=turn.number)
    task_rules.set_state(
        db, task, turn, "queued", "Waiting for the end of its last turn to arrive."
    )
    if task.kind == "task":
        _audit(db, actor, "task" if turn.number == 1 else "task-reply", task)
    due = [*task_queue.advance(db, agent.id), *([started.chat] if started else [])]
    return Handed(tasks.get(db, task.id), started.notice if started else "", due)


def _repeated(db: Db, agent: Agent, said: Message, about: object) -> Task | None:
    if not (said.key and (turn := turns.with_key(db, _key(agent, said)))):
        return None
    if turn.fingerprint != _digest(said, about):
        raise FleetError("That key was used for another request. Choose a new one.", "key")
    return tasks.get(db, turn.task_id)


def _key(agent: Agent, said: Message) -> str:
    return _digest(agent.id, said.key)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _redactor(db: Db, agent: Agent) -> Redactor:
    of_genies = (
        secret for genie in overview.of_agent(db, agent.id) for secret in genie.secrets(db)
    )
    return Redactor(*agent.config().secrets(), *of_genies)


def _audit(db: Db, actor: Actor, kind: str, task: Task) -> None:
    events.record(db, actor, kind, task.agent_id, f"Task {task.short_id}.")
