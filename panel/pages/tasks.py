"""The inbox, the form that hands over a task, and the pages of one task."""

from itertools import zip_longest
from typing import Any, cast, get_args
from uuid import UUID

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue

from fleet.access.policy import Right
from fleet.errors import FleetError
from fleet.store import agents, chats, marquees, tasks, transcripts
from fleet.store.db import Db, snapshot, transaction
from fleet.tasks import conversation
from fleet.tasks.states import GROUPS, Decision
from jobs.actions import tasks as actions
from jobs.queries import tasks as queries
from panel import forms, parking, untrusted
from panel.login import actor, needs
from panel.replies import PAGE_SIZE, done, page_number

pages = Blueprint("tasks", __name__, url_prefix="/tasks")
pages.add_app_template_filter(untrusted.markdown, "markdown")
pages.add_app_template_filter(untrusted.diff_lines, "diff_lines")
GLIMPSE = 8  # of each section, when the inbox shows them all
SHOWN_BYTES = 300_000
LATEST = 2**63 - 1


@pages.get("")
@needs(Right.SEE)
def inbox() -> ResponseReturnValue:
    group, page = request.args.get("group", ""), page_number()
    agent_id = request.args.get("agent", type=UUID)
    size, skip = (PAGE_SIZE, (page - 1) * PAGE_SIZE) if group in GROUPS else (GLIMPSE, 0)
    with snapshot() as db:
        found = {
            name: queries.listing(db, actor(), states, agent_id, skip, size + 1)
            for name, states in GROUPS.items()
            if group == name or group not in GROUPS
        }
        counted = tasks.counts(db, [*GROUPS["needs-you"], *GROUPS["working"]], agent_id)
        agent = agents.get(db, agent_id) if agent_id else None
    return render_template(
        "tasks.html",
        sections={name: listed[:size] for name, listed in found.items()},
        more={name for name, listed in found.items() if listed[size:]},
        counts={name: sum(counted.get(each, 0) for each in GROUPS[name]) for name in GROUPS},
        group=group if group in GROUPS else "",
        page=page,
        agent=agent,
    )


@pages.get("/new")
@needs(Right.TASK)
def new() -> ResponseReturnValue:
    with transaction() as db:
        usable = queries.agents_that_take_them(db, actor(), Right.TASK)
        hosts = marquees.names(db)
    return render_template("task_new.html", agents=usable, marquees=hosts)


@pages.post("/new")
@needs(Right.TASK)
def run() -> ResponseReturnValue:
    form = request.form
    given = actions.terms(
        approval=form.get("approval", ""),
        base=form.get("base", ""),
        pull_request="pull_request" in form,
        budget_usd=form.get("budget_usd") or 0,
    )
    handed = actions.run(actor(), forms.chosen_id("agent"), _message(), given, forms.agreed())
    return done(handed.notice, ".show", task_id=handed.task.id)


@pages.get("/<uuid:task_id>")
@needs(Right.SEE)
def show(task_id: UUID) -> ResponseReturnValue:
    before = min(max(request.args.get("before", LATEST, int), 0), LATEST)
    with snapshot() as db:
        context = _context(db, task_id)
        may_read = context["seen"].may_read
        entries = transcripts.before(db, task_id, before, SHOWN_BYTES) if may_read else []
        has_earlier = entries and entries[0].id > transcripts.first_id(db, task_id)
    return render_template(
        "task.html",
        entries=conversation.fold(entries),
        earlier=entries[0].id if has_earlier else None,
        is_latest=before == LATEST,
        **context,
    )


@pages.get("/<uuid:task_id>/changes")
@needs(Right.TASK)
def changes(task_id: UUID) -> ResponseReturnValue:
    with snapshot() as db:
        queries.require_reading(db, actor(), task_id)
        context, patch = _context(db, task_id), transcripts.patch(db, task_id)
    files = context["seen"].result.files
    parts = untrusted.by_file(patch)[: len(files)]
    return render_template("task_changes.html", files=zip_longest(files, parts), **context)


@pages.get("/<uuid:task_id>/patch")
@needs(Right.TASK)
def patch(task_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        queries.require_reading(db, actor(), task_id)
        text = transcripts.patch(db, task_id)
    headers = {"Content-Disposition": f'attachment; filename="{task_id.hex[:8]}.patch"'}
    return Response(text, mimetype="text/plain", headers=headers)


@pages.get("/<uuid:task_id>/version")
@needs(Right.SEE)
def version(task_id: UUID) -> ResponseReturnValue:
    with transaction() as db:
        now = queries.version(db, actor(), task_id)
    return parking.until_changed(task_id, now, request.args.get("seen", type=int))


@pages.post("/<uuid:task_id>/reply")
@needs(Right.TASK)
def reply(task_id: UUID) -> ResponseReturnValue:
    handed = actions.reply(actor(), task_id, _message(), forms.agreed())
    return done(handed.notice, ".show", task_id=task_id)


@pages.post("/<uuid:task_id>/answer/<request_id>")
@needs(Right.TASK)
def answer(task_id: UUID, request_id: str) -> ResponseReturnValue:
    if (decision := request.form.get("decision")) not in get_args(Decision):
        raise FleetError("Choose an answer.")
    text = request.form.get("text", "")
    actions.answer(actor(), task_id, request_id, cast(Decision, decision), text)
    return done("", ".show", task_id=task_id)


@pages.post("/<uuid:task_id>/cancel")
@needs(Right.TASK)
def cancel(task_id: UUID) -> ResponseReturnValue:
    actions.cancel(actor(), task_id, request.form.get("turn", type=int))
    return done("", ".show", task_id=task_id)


@pages.post("/<uuid:task_id>/budget")
@needs(Right.TASK)
def budget(task_id: UUID) -> ResponseReturnValue:
    actions.set_budget(actor(), task_id, request.form.get("budget_usd", ""))
    return done("", ".show", task_id=task_id)


@pages.post("/<uuid:task_id>/pull-request")
@needs(Right.TASK)
def publish(task_id: UUID) -> ResponseReturnValue:
    actions.publish(actor(), task_id)
    return done("", ".show", task_id=task_id)


@pages.post("/<uuid:task_id>/discard")
@needs(Right.TASK)
def discard(task_id: UUID) -> ResponseReturnValue:
    actions.discard(actor(), task_id, request.form["confirm"], request.form.get("turn", type=int))
    return done("", ".show", task_id=task_id)


def _message() -> actions.Message:
    form = request.form
    marquee_id = forms.chosen_id("marquee") if form.get("marquee") else None
    return actions.message(text=form.get("text", ""), marquee_id=marquee_id, start="start" in form)


def _context(db: Db, task_id: UUID) -> dict[str, Any]:
    seen = queries.show(db, actor(), task_id)
    its_own = [seen.chat] if seen.chat else chats.of_agent(db, seen.agent.id)
    return {
        "seen": seen,
        "task": seen.task,
        "may_discard": seen.may_read and actions.may_discard(actor(), seen.task, seen.agent),
        "needs_a_start": not any(chat.is_on_call for chat in its_own),
    }
