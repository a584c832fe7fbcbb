"""Operations on the fleet as a whole."""

from typing import Annotated, Any

from pydantic import Field

from api import views
from api.genies import Text
from api.operation import operation
from fleet.access.policy import Actor, Right
from fleet.errors import NotFoundError
from fleet.store import events, incidents, runs
from fleet.store import installation as stored_installation
from fleet.store.db import transaction
from jobs.actions import installation
from jobs.actions.apply import document as apply
from jobs.queries import export

Count = Annotated[int, Field(gt=0, le=1000)]
Id = Annotated[int, Field(gt=0, lt=2**63)]


@operation("GET /incidents", Right.MONITOR)
def list_incidents(actor: Actor) -> list[incidents.Incident]:
    """List what needs attention now."""
    with transaction() as db:
        return incidents.open_ones(db)


@operation("GET /runs", Right.MONITOR)
def list_runs(
    actor: Actor, result: str = "", before: Id | None = None, count: Count = 50
) -> list[runs.Run]:
    """List the playbook runs, newest first. `before` is a run's id."""
    with transaction() as db:
        return views.of_runs(db, actor, runs.page(db, result, before, count))


@operation("GET /runs/{run}", Right.MONITOR)
def get_run(actor: Actor, run: Id) -> runs.Run:
    """Show a run. Its log is empty unless you may use its Genie."""
    with transaction() as db:
        if (found := runs.get(db, run)) is None:
            raise NotFoundError("That run is no longer kept.")
        return views.of_runs(db, actor, [found])[0]


@operation("GET /audit", Right.INSTALLATION)
def list_events(
    actor: Actor, search: str = "", before: Id | None = None, count: Count = 50
) -> list[events.Event]:
    """Read the audit log, newest first. `before` is an event's id."""
    with transaction() as db:
        return events.page(db, search, before, count)


@operation("POST /apply", *apply.RIGHTS)
def apply_fleet(actor: Actor, document: dict[str, Any], dry_run: bool = False) -> apply.Applied:
    """Bring the fleet to what a fleet file says, all or nothing. It never purges."""
    return apply.apply(actor, document, dry_run)


@operation("GET /export", Right.INSPECT)
def export_fleet(actor: Actor, content: bool = False) -> dict[str, Any]:
    """Export what you may change as a fleet file. With `content`, skills and files too."""
    with transaction() as db:
        return export.Exporter(db, actor, content).document()


@operation("POST /notifications/test", Right.INSTALLATION)
def test_notifications(actor: Actor) -> dict[str, str]:
    """Send a test message on every channel. An empty text means that it went out."""
    return installation.test_notifications(actor)


@operation("GET /ca", Right.SEE)
def get_ca(actor: Actor) -> Text:
    """Get the certificate of this installation's private CA."""
    with transaction() as db:
        return Text(text=stored_installation.get(db).ca_certificate)
