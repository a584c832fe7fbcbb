"""Operations on Genies."""

from typing import Annotated
from uuid import UUID

from pydantic import Field

from api import views
from api.operation import operation
from api.views import GenieView, View
from fleet.access.policy import Actor, Right
from fleet.genies import client as genie_client
from fleet.store import agents, events, marquees, overview, runs
from fleet.store.db import Db, transaction
from fleet.store.refused_names import RefusedName
from jobs.actions import chats
from jobs.actions.people import sharing
from jobs.queries import genies as genie_queries
from jobs.queries import waiting_rooms
from jobs.rules import tasks as task_rules


class Text(View):
    text: str


class Refusals(View):
    refused: dict[UUID, str]


class Entry(View):
    url: str
    ticket: str
    address: str  # where to connect if the URL's name leads nowhere
    ca: str  # empty means the public authorities


class UsageView(View):
    activity: str
    cpu_percent: int | None
    memory_mb: int | None
    data_mb: int | None


@operation("GET /genies", Right.SEE)
def list_genies(actor: Actor) -> list[GenieView]:
    """List the Genies."""
    with transaction() as db:
        return [
            views.of_genie(genie)
            for genie in overview.every(db)
            if actor.may(Right.SEE, genie.agent)
        ]


@operation("GET /genie-named", Right.SEE)
def find_genie(actor: Actor, agent: str, marquee: str = "") -> GenieView:
    """Find a Genie by its Agent's name and, if there is a choice, its Marquee's."""
    with transaction() as db:
        actor.require(Right.SEE, agents.named(db, agent))
        genie = overview.get(db, chats.locate(db, agent, marquee).id)
        return views.of_genie(genie).model_copy(update=_at_stake(db, genie.chat.id))


@operation("GET /genies/{genie}", Right.SEE)
def get_genie(actor: Actor, genie: UUID) -> GenieView:
    """Show a Genie. A job is over when `has_work` is false."""
    with transaction() as db:
        under_way = [run for run in runs.latest(db, genie, 1) if run.result == "running"]
        progress = [line for run in under_way for line in run.lines]
        return views.of_genie(_seen(db, actor, genie), progress).model_copy(
            update=_at_stake(db, genie)
        )


@operation("POST /genies", Right.START)
def start_genie(
    actor: Actor, agent: str, marquee: str = "", empty: bool = False, confirm: str = ""
) -> GenieView:
    """Start an Agent on a Marquee, both by name. `empty` and `confirm` give lost data up."""
    with transaction() as db:
        ids = agents.named(db, agent).id, marquees.named(db, marquee).id if marquee else None
    started = chats.start_empty(actor, *ids, confirm) if empty else chats.start(actor, *ids)
    return get_genie(actor, started.chat.id).model_copy(update={"notice": started.notice})


@operation("POST /genies/{genie}/stop", Right.STOP)
def stop_genie(actor: Actor, genie: UUID) -> GenieView:
    """Remove a Genie's container. Its data is kept."""
    return get_genie(actor, chats.stop(actor, genie).id)


@operation("POST /genies/{genie}/restart", Right.START)
def restart_genie(actor: Actor, genie: UUID) -> GenieView:
    """Deploy a Genie again, on its data."""
    return get_genie(actor, chats.restart(actor, genie).id)


@operation("POST /genies/{genie}/wake", Right.OPEN)
def wake_genie(actor: Actor, genie: UUID) -> GenieView:
    """Wake a Genie that is asleep. One that was stopped stays stopped."""
    return get_genie(actor, chats.wake(actor, genie).id)


@operation("POST /genies/{genie}/apply-now", Right.START)
def apply_now(actor: Actor, genie: UUID) -> GenieView:
    """Apply a saved change without waiting for the Genie to be idle."""
    return get_genie(actor, chats.apply_now(actor, genie).id)


@operation("POST /genies/{genie}/purge", Right.PURGE)
def purge_genie(
    actor: Actor, genie: UUID, confirm: str = "", remove_backups: bool | list[str] = False
) -> GenieView:
    """DELETE a Genie's data and tasks. `confirm` is its Agent's name. `remove_backups`: ids."""
    purging = chats.purge(actor, genie, confirm, remove_backups)
    # As it was asked for, since a quick purge has turned into a stop by now.
    asked = {"wanted": purging.wanted, "generation": purging.generation}
    return get_genie(actor, genie).model_copy(update=asked)


@operation("POST /genies-in-bulk", Right.STOP, Right.START)
def act_in_bulk(actor: Actor, action: chats.BulkAction, genies: list[UUID]) -> Refusals:
    """Start, restart or stop several Genies. Those that are refused do not hold up the others."""
    return Refusals(refused=chats.in_bulk(actor, action, genies))


@operation("POST /genies/{genie}/password", Right.OPEN)
def reveal_password(actor: Actor, genie: UUID) -> Text:
    """Show the password of a Genie's own address and API. This is audited."""
    return Text(text=sharing.reveal_password(actor, genie))


@operation("POST /genies/{genie}/enter", Right.OPEN)
def enter_genie(actor: Actor, genie: UUID, purpose: sharing.Purpose) -> Entry:
    """Get a two-minute ticket for a stream to the Genie's own address. This is audited."""
    found = sharing.enter(actor, genie, purpose)
    ticket, at = genie_client.stream_ticket(found.chat.password), found.endpoint
    return Entry(url=at.url, ticket=ticket, address=at.address, ca=at.ca)


@operation("GET /genies/{genie}/log", Right.INSPECT)
def get_log(actor: Actor, genie: UUID, lines: Annotated[int, Field(gt=0, le=5000)] = 200) -> Text:
    """Read the container's last lines, with known secrets redacted."""
    return Text(text=genie_queries.log(actor, genie, lines))


@operation("GET /genies/{genie}/usage", Right.SEE)
def get_usage(actor: Actor, genie: UUID) -> UsageView:
    """Whether a Genie is busy, waiting or idle, and its CPU, memory and data."""
    with transaction() as db:
        found = _seen(db, actor, genie)
    with waiting_rooms.READS.place(found.marquee.id):
        activity = genie_queries.ask_activity(found) if found.chat.status == "running" else ""
    return UsageView.of(genie_queries.usage(genie), activity=activity)


@operation("GET /genies/{genie}/refused-names", Right.INSPECT)
def list_refused_names(actor: Actor, genie: UUID) -> list[RefusedName]:
    """List the names that its Agent's allow-list has kept a Genie from."""
    with transaction() as db:
        return genie_queries.refused(db, actor, overview.get(db, genie))


@operation("GET /genies/{genie}/runs", Right.SEE)
def list_genie_runs(actor: Actor, genie: UUID) -> list[runs.Run]:
    """List a Genie's playbook runs, newest first."""
    with transaction() as db:
        _seen(db, actor, genie)
        return views.of_runs(db, actor, runs.latest(db, genie, runs.KEPT_PER_SUBJECT))


@operation("GET /genies/{genie}/events", Right.SEE)
def list_genie_events(actor: Actor, genie: UUID) -> list[events.Event]:
    """List a Genie's history, newest first."""
    with transaction() as db:
        _seen(db, actor, genie)
        return events.latest(db, genie, 200)


def _at_stake(db: Db, chat_id: UUID) -> dict[str, str]:
    return {"interruption": task_rules.interruption(db, [chat_id])}


def _seen(db: Db, actor: Actor, chat_id: UUID) -> overview.Genie:
    genie = overview.get(db, chat_id)
    actor.require(Right.SEE, genie.agent)
    return genie
