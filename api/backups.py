"""Operations on backups, restores and moves. Each job is over when its state is not `owed`."""

from uuid import UUID

from api.operation import operation
from api.views import View
from fleet.access.policy import Actor, Right
from fleet.errors import ForbiddenError
from fleet.store import agents, copies, marquees
from fleet.store import backups as stored
from fleet.store.backups import Backup
from fleet.store.db import transaction
from jobs.actions import backups


class CopyView(View):
    id: UUID
    kind: str
    state: str
    stage: str
    detail: str
    snapshots: list[str]
    source_id: UUID | None
    target_id: UUID | None
    progress: list[str]


@operation("GET /backups", Right.SEE)
def list_backups(actor: Actor, agent: str = "") -> list[Backup]:
    """List the backups of one Agent, by its name, or of all. The newest is first."""
    with transaction() as db:
        if not agent:
            return [each for each in stored.every(db) if actor.scope.has_agent(each.agent_id)]
        actor.require(Right.SEE, found := agents.named(db, agent))
        return stored.of_agent(db, found.id)


@operation("GET /copies/{copy_id}", Right.SEE)
def get_copy(actor: Actor, copy_id: UUID) -> CopyView:
    """Show how far a backup, restore or move has got."""
    with transaction() as db:
        found = copies.get(db, copy_id)
        if not actor.scope.has_agent(found.subject_id):
            raise ForbiddenError("This token is limited to other Agents.")
        return CopyView.of(found, progress=[found.stage, copies.progress(db, found)])


@operation("POST /genies/{genie}/backup", Right.BACKUP)
def back_up_genie(actor: Actor, genie: UUID) -> CopyView:
    """Save a snapshot of a Genie's data. It is frozen meanwhile."""
    return get_copy(actor, backups.back_up(actor, genie).id)


@operation("POST /agents/{agent}/restore", Right.RESTORE)
def restore_genie(actor: Actor, agent: UUID, marquee: str = "", snapshot: str = "") -> CopyView:
    """Put a snapshot, by default the newest, where the Agent has no data. Then start it."""
    return get_copy(
        actor, backups.restore(actor, agent, _id(marquee) if marquee else None, snapshot).id
    )


@operation("POST /genies/{genie}/move", Right.RESTORE)
def move_genie(actor: Actor, genie: UUID, to: str) -> CopyView:
    """Stop a Genie, copy and verify its data, and start it there. The source keeps its data."""
    return get_copy(actor, backups.move(actor, genie, _id(to)).id)


@operation("DELETE /backups", Right.PURGE)
def remove_backups(actor: Actor, snapshots: list[str], confirm: str = "") -> CopyView:
    """DELETE backups of one Agent. `confirm` is its name."""
    return get_copy(actor, backups.remove(actor, snapshots, confirm).id)


@operation("POST /control-plane/backup", Right.INSTALLATION)
def back_up_control_plane(actor: Actor) -> CopyView:
    """Save a snapshot of the control plane's database."""
    return get_copy(actor, backups.back_up_control_plane(actor).id)


def _id(marquee: str) -> UUID:
    with transaction() as db:
        return marquees.named(db, marquee).id
