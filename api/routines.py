"""Operations on routines."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field

from api.operation import Version, operation, some_fields_of
from api.tasks import TaskView, get_task
from api.views import Done, View
from fleet.access.policy import Actor, Right
from fleet.routines.config import RoutineConfig
from fleet.settings import settings
from fleet.store import agents, revisions, routines
from fleet.store.db import Db, snapshot, transaction
from fleet.store.revisions import Seen
from jobs.actions import routines as actions
from jobs.queries import routines as queries

Config = Annotated[dict[str, Any], some_fields_of(RoutineConfig)]


class RoutineView(View):
    id: UUID
    name: str
    agent: str
    owner: str
    trigger: str
    when: str
    next_times: list[datetime]
    paused: bool
    pause_reason: str
    failures: int
    url: str  # its webhook's
    config: dict[str, Any] | None  # only for its Agent's team, and without its secret
    version: int
    secret: str = ""  # only when one has just been made
    notice: str = ""


@operation("GET /routines", Right.SEE)
def list_routines(actor: Actor, agent: str = "") -> list[RoutineView]:
    """List the routines, each with its next three times."""
    with snapshot() as db:
        named = agents.named(db, agent) if agent else None
        actor.require(Right.SEE, named)
        return [_view(db, each) for each in queries.listing(db, actor, named.id if named else None)]


@operation("GET /routine-named", Right.SEE)
def find_routine(actor: Actor, name: str) -> RoutineView:
    """Find a routine by its name."""
    with snapshot() as db:
        return _view(db, queries.show(db, actor, routines.named(db, name).id))


@operation("GET /routines/{routine}/firings", Right.SEE)
def list_firings(
    actor: Actor,
    routine: UUID,
    skip: Annotated[int, Field(ge=0, le=10**7)] = 0,
    count: Annotated[int, Field(gt=0, le=200)] = 20,
) -> list[queries.Fired]:
    """List the times that a routine was due or called on, and their tasks, newest first."""
    with snapshot() as db:
        return queries.history(db, actor, queries.show(db, actor, routine).routine, skip, count)


@operation("POST /routines", Right.ROUTINE)
def add_routine(actor: Actor, config: Config, owner: str = "") -> RoutineView:
    """Add a routine. It acts as you, or as the `owner` that an admin names."""
    return _saved(actor, actions.add(actor, config, owner))


@operation("PATCH /routines/{routine}", Right.ROUTINE)
def change_routine(
    actor: Actor, routine: UUID, config: Config, owner: str = "", version: Version = None
) -> RoutineView:
    """Change, pause or resume a routine. Unless you are an admin, an edit makes it act as you."""
    return _saved(actor, actions.change(actor, routine, config, owner, Seen(version)))


@operation("POST /routines/{routine}/secret", Right.ROUTINE)
def renew_routine_secret(actor: Actor, routine: UUID) -> RoutineView:
    """Replace the secret of a routine's webhook. The new one is shown only now."""
    return _saved(actor, actions.renew_secret(actor, routine))


@operation("POST /routines/{routine}/run", Right.TASK)
def run_routine(actor: Actor, routine: UUID) -> TaskView:
    """Make a task of a routine now, unless its last one is still open."""
    return get_task(actor, str(actions.run(actor, routine).id))


@operation("DELETE /routines/{routine}", Right.ROUTINE)
def remove_routine(actor: Actor, routine: UUID) -> Done:
    """Remove a routine. Its tasks stay."""
    actions.remove(actor, routine)
    return Done()


def _saved(actor: Actor, saved: actions.Saved) -> RoutineView:
    with transaction() as db:
        view = _view(db, queries.show(db, actor, saved.routine.id))
    return view.model_copy(update={"secret": saved.secret, "notice": saved.notice})


def _view(db: Db, seen: queries.Seen) -> RoutineView:
    routine = seen.routine
    has_webhook = routine.trigger != "schedule"
    return RoutineView.of(
        routine,
        when=seen.when,
        next_times=seen.next_times,
        url=f"{settings().panel_address}/hooks/{routine.id}" if has_webhook else "",
        config=routine.config().shown() if seen.may_read else None,
        version=revisions.version(db, routine.id),
        secret="",
        notice="",
    )
