"""Operations on tasks. Each takes a task's id, or its first eight characters."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field

from api.operation import operation
from api.views import View
from fleet.access.policy import Actor, Right
from fleet.agents.config import Approval
from fleet.settings import MB
from fleet.spend.prices import Dollars
from fleet.store import agents, marquees, tasks, transcripts
from fleet.store.db import snapshot, transaction
from fleet.tasks.states import STATES, Decision, State
from jobs.actions import tasks as actions
from jobs.queries import tasks as queries

Number = Annotated[int, Field(ge=0, lt=2**63)]
Key = Annotated[str, Field(description="Any text of yours. A repeat with it acts only once.")]


class RequestView(View):
    id: str
    kind: str
    title: str
    text: str
    covers: str


class CheckView(View):
    status: int
    output: str


class TaskView(View):
    id: UUID
    kind: str
    agent: str
    marquee: str
    state: State
    detail: str
    title: str
    author: str
    created_at: datetime
    changed_at: datetime
    version: int
    turn: int
    reply: str
    requests: list[RequestView]
    branch: str
    base: str
    files: list[dict[str, Any]]
    check: CheckView | None
    pull_request: str
    chore: str
    problem: str
    is_pushed: bool
    is_discarded: bool
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None if no call of it has a price
    unpriced_calls: int
    budget_usd: float  # its own or else its Agent's; 0 means none
    notice: str = ""


class Reply(View):
    text: str
    task: UUID


class Version(View):
    task: UUID
    version: int


class Diff(View):
    patch: str
    files: list[dict[str, Any]]
    is_cut: bool


@operation("POST /tasks", Right.TASK)
def run_task(
    actor: Actor,
    agent: str,
    text: str,
    marquee: str = "",
    start: bool = False,
    pull_request: bool = False,
    approval: Literal["", Approval] = "",
    base: str = "",
    budget_usd: Dollars = 0,
    key: Key = "",
) -> TaskView:
    """Hand an Agent a task. It is stored when this returns. `start` starts a Genie if none runs."""
    with transaction() as db:
        agent_id = agents.named(db, agent).id
    said = actions.message(text=text, marquee_id=_marquee_id(marquee), start=start, key=key)
    given = actions.terms(
        approval=approval, base=base, pull_request=pull_request, budget_usd=budget_usd
    )
    handed = actions.run(actor, agent_id, said, given)
    return _shown(actor, handed.task.id, handed.notice)


@operation("POST /genies/{genie}/ask", Right.ASK)
def ask_genie(actor: Actor, genie: UUID, text: str, wait: bool = True, key: Key = "") -> Reply:
    """Run one headless turn and wait for its reply. Without `wait`, read its task later."""
    # The waiting is the HTTP adapter's, which needs no thread for it.
    return Reply(text="", task=actions.ask(actor, genie, actions.message(text=text, key=key)).id)


@operation("GET /tasks", Right.SEE)
def list_tasks(
    actor: Actor,
    agent: str = "",
    marquee: str = "",
    state: Literal["", State] = "",
    skip: Annotated[int, Field(ge=0, le=10**7)] = 0,
    count: Annotated[int, Field(gt=0, le=1000)] = 100,
) -> list[TaskView]:
    """List tasks, the last to change first. Replies are cut, and requests and files left out."""
    states, marquee_id = [state] if state else STATES, _marquee_id(marquee)
    with snapshot() as db:
        agent_id = agents.named(db, agent).id if agent else None
        listed = queries.listing(db, actor, states, agent_id, skip, count, marquee_id)
    return [_view(each) for each in listed]


@operation("GET /tasks/{task}", Right.SEE)
def get_task(actor: Actor, task: str) -> TaskView:
    """Show a task. What was said and done is shown only to its Agent's team."""
    return _shown(actor, _id(task))


@operation("GET /tasks/{task}/version", Right.SEE)
def await_task(actor: Actor, task: str, seen: Number | None = None) -> Version:
    """Return a task's version. If that is the one you have `seen`, wait up to 25 s for the next."""
    with transaction() as db:
        task_id = tasks.id_from(db, task)
        return Version(task=task_id, version=queries.version(db, actor, task_id))


@operation("GET /tasks/{task}/events", Right.TASK, Right.ASK)
def list_task_events(actor: Actor, task: str, after: Number = 0) -> list[transcripts.Entry]:
    """Read the next part of a task's transcript, `after` the `id` of the last event you have."""
    with transaction() as db:
        queries.require_reading(db, actor, task_id := tasks.id_from(db, task))
        return transcripts.after(db, task_id, after, MB // 2)


@operation("GET /tasks/{task}/diff", Right.TASK)
def get_task_diff(actor: Actor, task: str) -> Diff:
    """Read what a task has changed, as of the end of its last turn."""
    with snapshot() as db:
        queries.require_reading(db, actor, task_id := tasks.id_from(db, task))
        return Diff.of(transcripts.result(db, task_id), patch=transcripts.patch(db, task_id))


@operation("POST /tasks/{task}/reply", Right.TASK)
def reply_to_task(
    actor: Actor, task: str, text: str, marquee: str = "", start: bool = False, key: Key = ""
) -> TaskView:
    """Begin another turn. With `marquee` it goes on there, from what that has or was pushed."""
    said = actions.message(text=text, marquee_id=_marquee_id(marquee), start=start, key=key)
    handed = actions.reply(actor, _id(task), said)
    return _shown(actor, handed.task.id, handed.notice)


@operation("POST /tasks/{task}/answer", Right.APPROVE, Right.TASK)
def answer_task(
    actor: Actor, task: str, request: str, decision: Decision, text: str = ""
) -> TaskView:
    """Allow or deny one of a task's `requests`, or answer its question. A denial takes a note."""
    return _shown(actor, actions.answer(actor, _id(task), request, decision, text).id)


@operation("POST /tasks/{task}/cancel", Right.TASK, Right.ASK)
def cancel_task(actor: Actor, task: str, turn: Number | None = None) -> TaskView:
    """End a task's open turn. What it has changed is kept."""
    return _shown(actor, actions.cancel(actor, _id(task), turn).id)


@operation("POST /tasks/{task}/budget", Right.TASK)
def set_task_budget(actor: Actor, task: str, budget_usd: Dollars) -> TaskView:
    """Set what a task may cost in all. 0 gives it its Agent's budget for a task."""
    return _shown(actor, actions.set_budget(actor, _id(task), budget_usd).id)


@operation("POST /tasks/{task}/pull-request", Right.TASK)
def publish_task(actor: Actor, task: str) -> TaskView:
    """Push a task's branch and open its pull request. That is over when `chore` is empty."""
    return _shown(actor, actions.publish(actor, _id(task)).id)


@operation("POST /tasks/{task}/discard", Right.TASK)
def discard_task(actor: Actor, task: str, confirm: str = "") -> TaskView:
    """DELETE a task's folder and its unpushed commits. `confirm` is its Agent's name."""
    return _shown(actor, actions.discard(actor, _id(task), confirm).id)


def _id(start: str) -> UUID:
    with transaction() as db:
        return tasks.id_from(db, start)


def _marquee_id(name: str) -> UUID | None:
    with transaction() as db:
        return marquees.named(db, name).id if name else None


def _shown(actor: Actor, task_id: UUID, notice: str = "") -> TaskView:
    with snapshot() as db:
        return _view(queries.show(db, actor, task_id), notice)


def _view(seen: queries.Seen, notice: str = "") -> TaskView:
    result, status = seen.result, seen.result.check_status
    return TaskView.of(
        seen.task,
        agent=seen.agent.name,
        marquee=seen.marquee,
        reply=result.reply,
        requests=seen.requests,
        files=result.files,
        check=None if status is None else CheckView(status=status, output=result.check_output),
        input_tokens=seen.spent.input_tokens,
        output_tokens=seen.spent.output_tokens,
        cost_usd=seen.spent.cost_usd,
        unpriced_calls=seen.spent.unpriced_calls,
        budget_usd=seen.standing.budget,
        notice=notice,
    )
