"""`geniectl marquee`."""

from typing import Any

import click

from fleet.errors import FleetError
from fleet.fleet_file import files as fleet_file
from fleet.marquees.config import SETTINGS
from geniectl import options, output, setting_options, waiting
from geniectl.client import call

_one = options.several(options.name, options.as_json)
OPTIONS = [each for each in SETTINGS.values() if not each.by_entry and each.name != "name"]
_settings = setting_options.of(OPTIONS)


@click.group()
def marquee() -> None:
    """Manage Marquees: the Docker hosts."""


@marquee.command()
@_one
@_settings
@options.wait
def add(wait: bool, **typed: Any) -> None:
    """Add a Marquee and set it up."""
    if typed["root_domain"] is None:
        raise click.UsageError("Missing option '--root-domain'.")
    added = call("add_marquee", config=_fields(**typed))
    if added["fingerprint"]:
        output.note(f"Trusting the host key {added['fingerprint']}")
    if added["setup"] == "waiting":
        output.note(added["setup_detail"])
        output.result(added, added["public_key"])
    else:
        _report(added, wait)


@marquee.command("set")
@click.argument("current", metavar="NAME", type=options.TEXT)
@click.option("--name", help="A new name.")
@_settings
@click.option("--funded/--unfunded", default=None)
@click.option("--enabled/--disabled", default=None)
@options.wait
@options.as_json
def set_(current: str, funded: bool | None, enabled: bool | None, wait: bool, **typed: Any) -> None:
    """Change a Marquee."""
    switches = {"funded": funded, "enabled": enabled}
    _report(call("change_marquee", marquee=current, config=_fields(**typed), **switches), wait)


@marquee.command()
@_one
@click.argument("host")
@click.option("--username", required=True)
def login(name: str, host: str, username: str) -> None:
    """Store a registry's credentials. The password is read from standard input."""
    password = options.secret_from_stdin("registry password")
    registry = {"host": host, "username": username, "password": password}
    _report(call("change_marquee", marquee=name, registry=registry))


@marquee.command()
@_one
@options.wait
def setup(name: str, wait: bool) -> None:
    """Set a Marquee up again, and send it the images that changed."""
    _report(call("set_up_marquee", marquee=name), wait)


@marquee.command()
@_one
@click.argument("providers", nargs=-1)
@options.wait
def images(name: str, providers: tuple[str, ...], wait: bool) -> None:
    """Get or update the runtime images: by default, every provider's."""
    _report(call("get_images", marquee=name, providers=providers), wait)


@marquee.command("give-up-image")
@_one
@click.argument("provider")
def give_up_image(name: str, provider: str) -> None:
    """Stop asking for an image that could not be fetched."""
    _report(call("give_up_image", marquee=name, provider=provider))


@marquee.command()
@_one
def check(name: str) -> None:
    """Test the connection, and name each thing that is missing. Exits 1 if any is."""
    call("check_marquee", marquee=name)
    tested = next(m for m in waiting.polled("get_marquee", marquee=name) if not m["checkup_wanted"])
    output.listing(tested["checkup"], "name", "found", "fix")
    if lacking := [each["name"] for each in tested["checkup"] if each["fix"]]:
        raise FleetError(f"Not in order: {', '.join(lacking)}.")


@marquee.command()
@_one
@click.argument("fingerprint")
@options.wait
def trust(name: str, fingerprint: str, wait: bool) -> None:
    """Trust the changed host key that has this fingerprint."""
    _report(call("trust_host_key", marquee=name, fingerprint=fingerprint), wait)


@marquee.command()
@_one
@click.option("--confirm", metavar="NAME", default="", help="The Marquee's name, again.")
def remove(name: str, confirm: str) -> None:
    """Forget a Marquee and its chats. Nothing on the host is stopped or deleted."""
    removed = call("remove_marquee", marquee=name, confirm=confirm)
    output.result(removed, removed["notice"])


@marquee.command()
@_one
def leftovers(name: str) -> None:
    """List its projects from before a removal, or newer than a restored database."""
    found = call("list_leftovers", marquee=name)
    output.listing(found, "project", "name", "running", "wanted", "detail")


@marquee.command("stop-leftover")
@_one
@click.argument("project", type=options.TEXT)
@options.wait
def stop_leftover(name: str, project: str, wait: bool) -> None:
    """Remove a leftover project's container and credentials. Its data is kept."""
    _end_leftover("stop_leftover", name, project, wait)


@marquee.command("purge-leftover")
@_one
@click.argument("project", type=options.TEXT)
@options.confirm
@options.wait
def purge_leftover(name: str, project: str, confirm: str, wait: bool) -> None:
    """Remove a leftover project and DELETE its data."""
    _end_leftover("purge_leftover", name, project, wait, confirm=confirm)


def _end_leftover(operation: str, name: str, project: str, wait: bool, **more: str) -> None:
    found = [each for each in call("list_leftovers", marquee=name) if each["project"] == project]
    if not found:
        raise FleetError(f"{project} is not left over on {name}. See `geniectl marquee leftovers`.")
    done = call(operation, leftover=found[0]["id"], **more)
    if wait:
        waiting.for_leftover(name, found[0]["id"])
    output.result(done)


@marquee.command()
@_one
def token(name: str) -> None:
    """Print a new token that can report this Marquee's state. The old one stops working."""
    made = call("new_report_token", marquee=name)
    output.result(made, made["text"])


@marquee.command()
@_one
@click.argument("state", metavar="present|empty|gone")
def report(name: str, state: str) -> None:
    """Report the state of a Marquee's infrastructure."""
    answer = call("report_infrastructure", marquee=name, state=state)
    output.result(answer, answer["detail"])


@marquee.command()
@_one
def show(name: str) -> None:
    """Show a Marquee, with its public key, certificate and images."""
    found = call("get_marquee", marquee=name)
    output.result(found, fleet_file.dump(found).rstrip())


@marquee.command()
@options.as_json
def ls() -> None:
    """List the Marquees."""
    output.listing(
        call("list_marquees"), "name", "root_domain", "status", "setup", "condition", "detail"
    )


def _report(found: dict[str, Any], wait: bool = False) -> None:
    found = waiting.for_setup(found["name"]) if wait else found
    output.result(found, "{name}: {condition} {detail}".format(**found).strip())


def _fields(name: str | None, **typed: Any) -> dict[str, Any]:
    return options.given(name=name) | setting_options.values(OPTIONS, typed)


COMMANDS = (marquee,)
