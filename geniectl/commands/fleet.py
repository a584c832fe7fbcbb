"""The fleet as a whole: config as code, incidents and the audit log."""

import json
import sys
from pathlib import Path

import click

from fleet.errors import FleetError
from fleet.fleet_file import files as fleet_file
from fleet.fleet_file import schema as fleet_schema
from geniectl import options, output, waiting
from geniectl.client import call

DIFFERS = 3


@click.command()
@click.option("--file", "-f", type=options.FILE, required=True, help="A fleet.yml.")
@click.option("--dry-run", is_flag=True, help="Show the diff, and change nothing.")
@click.option("--check", is_flag=True, help=f"A dry run that exits {DIFFERS} if there is a diff.")
@options.wait
@options.as_json
def apply(file: Path, dry_run: bool, check: bool, wait: bool) -> None:
    """Bring the fleet to what a file says, all or nothing. It never purges."""
    with fleet_file.opened(file) as document:
        applied = call("apply_fleet", document=document, dry_run=dry_run or check)
    output.result(applied, applied["diff"] or "Nothing differs.")
    if applied["unlisted"]:
        output.note(f"Not in the file, and left alone: {', '.join(applied['unlisted'])}")
    if check and applied["diff"]:
        sys.exit(DIFFERS)
    if wait and not (dry_run or check):
        for name in applied["marquees"]:
            waiting.for_setup(name)
        for agent_id in applied["agent_ids"]:
            waiting.for_agent(agent_id)


@click.command()
@click.option("--to", type=options.FILE, metavar="FOLDER", help="Also write skills and files.")
@options.as_json
def export(to: Path | None) -> None:
    """Print the config as a fleet.yml. It holds no secret."""
    document = call("export_fleet", content=bool(to))
    text = str(fleet_file.write(document, to)) if to else fleet_file.dump(document)
    output.result(document, text.removesuffix("\n"))


@click.command()
def schema() -> None:
    """Print the JSON Schema of fleet.yml, for an editor."""
    click.echo(json.dumps(fleet_schema.document(), indent=1))


@click.command()
@options.as_json
def incidents() -> None:
    """List what needs attention."""
    output.listing(call("list_incidents"), "opened_at", "subject", "kind", "detail")


@click.command()
@click.argument("search", type=options.TEXT, required=False)
@click.option("--count", default=50, show_default=True)
@options.as_json
def audit(search: str | None, count: int) -> None:
    """List who changed what, newest first."""
    found = call("list_events", search=search, count=count)
    output.listing(found, "at", "actor", "kind", "subject", "detail")


@click.command("notify-test")
@options.as_json
def notify_test() -> None:
    """Send a test message on every notification channel."""
    problems = call("test_notifications")
    rows = [{"channel": name, "result": why or "sent"} for name, why in problems.items()]
    output.listing(rows, "channel", "result")
    if any(problems.values()):
        raise FleetError("Not every channel took it.")


@click.command()
def ca() -> None:
    """Print the certificate of this installation's private CA."""
    click.echo(call("get_ca")["text"], nl=False)


COMMANDS = (apply, export, schema, incidents, audit, notify_test, ca)
