"""Back up, restore and move."""

import contextlib
from typing import Any

import click

from fleet.errors import FleetError
from fleet.store import installation
from fleet.store.db import transaction
from geniectl import client, options, output, waiting
from geniectl.client import call
from geniectl.commands import agents, genies
from geniectl.up import private_servers
from geniectl.up.supervisor import Supervisor
from jobs.actions.people import users
from jobs.work import control_plane_backup

_job = options.several(options.wait, options.as_json)
_snapshot = click.option(
    "--snapshot", metavar="ID", type=options.TEXT, default="", help="By default, the newest."
)


@click.command()
@options.name
@options.on
@_job
def backup(name: str, on: str | None, wait: bool) -> None:
    """Save a snapshot of a Genie's data. It is frozen meanwhile."""
    _report(call("back_up_genie", genie=genies.id_of(name, on)), wait)


@click.command()
@options.name
@click.option("--on", metavar="MARQUEE", type=options.TEXT, help="By default, the backup's own.")
@_snapshot
@_job
def restore(name: str, on: str | None, snapshot: str, wait: bool) -> None:
    """Put a backup on a Marquee where the Agent has no data. Then start it there."""
    _report(call("restore_genie", agent=agents.id_of(name), marquee=on, snapshot=snapshot), wait)


@click.command()
@options.name
@click.option(
    "--from", "source", metavar="MARQUEE", type=options.TEXT, help="Needed if there is a choice."
)
@click.option("--to", metavar="MARQUEE", type=options.TEXT, required=True)
@_job
def move(name: str, source: str | None, to: str, wait: bool) -> None:
    """Stop a Genie, copy and verify its data, and start it there. The source keeps its data."""
    _report(call("move_genie", genie=genies.id_to_interrupt(name, source), to=to), wait)


@click.command()
@click.argument("name", type=options.TEXT, required=False)
@options.as_json
def backups(name: str | None) -> None:
    """List the backups, of one Agent or of all."""
    found = [each | {"snapshot": each["id"][:8]} for each in call("list_backups", agent=name)]
    output.listing(found, "snapshot", "agent", "marquee", "taken_at", "bytes")


@click.command("remove-backups")
@click.argument("snapshots", metavar="ID...", nargs=-1, required=True, type=options.TEXT)
@options.confirm
@_job
def remove_backups(snapshots: tuple[str, ...], confirm: str, wait: bool) -> None:
    """DELETE backups of one Agent."""
    _report(call("remove_backups", snapshots=snapshots, confirm=confirm), wait)


@click.group("control-plane")
def control_plane() -> None:
    """Back up and restore the control plane's own database."""


@control_plane.command("backup")
@_job
def back_up_control_plane(wait: bool) -> None:
    """Save a snapshot of the database. Keep the encryption keys apart from it."""
    _report(call("back_up_control_plane"), wait)


@control_plane.command("backups")
@options.as_json
def list_control_plane_backups() -> None:
    """List its snapshots. This needs only the keys and the repository."""
    client.local_actor()
    found = [
        {"snapshot": s.id[:8], "taken_at": s.taken_at.isoformat()}
        for s in control_plane_backup.snapshots()
    ]
    output.listing(found, "snapshot", "taken_at")


@control_plane.command("restore")
@_snapshot
def restore_control_plane(snapshot: str) -> None:
    """Put a snapshot into an empty database, while the control plane is not running."""
    client.local_actor()
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_servers.home_to_ourselves())
        private_servers.start(stack.enter_context(Supervisor()))
        restored = control_plane_backup.restore(snapshot)
        users.prepare_installation()
    click.echo(
        f"Restored the snapshot of {restored.taken_at:%Y-%m-%d %H:%M %Z}. Now run `geniectl up`."
    )


@control_plane.command("backup-password")
def backup_password() -> None:
    """Print the password of the Agents' repositories, for use with restic itself."""
    client.local_actor()
    with transaction() as db:
        click.echo(installation.get(db).backup_password)


def _report(copy: dict[str, Any], wait: bool) -> None:
    if wait:
        copy = next(
            c for c in waiting.polled("get_copy", copy_id=copy["id"]) if c["state"] != "owed"
        )
        if copy["state"] != "done":
            raise FleetError(
                f"It {'failed' if copy['state'] == 'failed' else 'was cancelled'}: {copy['detail']}"
            )
        if copy["kind"] == "move":
            waiting.for_genie(call("get_genie", genie=copy["target_id"]))
    output.result(copy, "{kind}: {state} {detail}".format(**copy).strip())


COMMANDS = (backup, restore, move, backups, remove_backups, control_plane)
