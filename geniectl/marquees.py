"""`geniectl marquee`."""

from pathlib import Path
from typing import Any
from uuid import UUID

import click

from fleet import ssh, texts
from fleet.agent_config import Registry
from fleet.providers import PROVIDERS
from fleet.store import marquees as stored
from fleet.store.db import transaction
from fleet.validation import plainly
from geniectl import options, output, waiting
from jobs.actions import availability, marquees

_connection = options.several(
    click.option("--address", help="The SSH server. Without one: this machine's Docker."),
    click.option("--ssh-port", metavar="PORT"),
    click.option("--ssh-user"),
    click.option("--ssh-key-file", type=options.FILE, help="Without one, a key is made."),
    click.option("--host-key", help="The key to trust. By default, the one the host shows."),
    click.option("--probe-address", help="Where to connect if its domain does not resolve here."),
    click.option(
        "--root-docker/--no-root-docker",
        default=None,
        help="Give its Genies the full Docker socket. This makes them ROOT on the host.",
    ),
    click.option("--https-port", metavar="PORT"),
    click.option(
        "--firewall/--no-firewall",
        default=None,
        help="Keep its Genies from link-local addresses. It is on by default, and needs sudo.",
    ),
    click.option("--tls", metavar="private-ca|wildcard|per-name|own"),
    click.option("--acme-directory", metavar="URL", help="By default ZeroSSL or Let's Encrypt."),
    click.option("--acme-email"),
    click.option("--acme-dns-url", metavar="URL", help="For a wildcard."),
    click.option("--dns-resolver", metavar="ADDRESS[:PORT]", help="Whom to ask for the CNAME."),
    click.option("--eab-kid"),
    click.option("--eab-key-file", type=options.FILE),
    click.option("--own-certificate-file", type=options.FILE, help="A chain for *.<root domain>."),
    click.option("--own-key-file", type=options.FILE),
    click.option("--trusted-ca-file", type=options.FILE, help="If the authority is not public."),
    click.option("--funding-url", help="A billing URL. HTTP 402 from it means unfunded."),
)


@click.group()
def marquee() -> None:
    """Manage Marquees: the Docker hosts."""


@marquee.command()
@options.name
@click.option("--root-domain", required=True, help="Genies are served at NAME.<root domain>.")
@_connection
@options.wait
def add(wait: bool, **typed: Any) -> None:
    """Add a Marquee and give it Traefik and the runtime images."""
    added = marquees.add(options.actor(), _fields(**typed))
    if added.host_key:
        output.note(f"Trusting the host key {ssh.fingerprint(added.host_key)}")
    if added.setup == "waiting":
        output.note(added.setup_detail)
        click.echo(added.public_key)
        return
    if wait:
        waiting.for_setup(added.id)
    click.echo(f"{added.name}: {'ready' if wait else 'setting up'}")


@marquee.command("set")
@click.argument("current", metavar="NAME", type=options.TEXT)
@click.option("--name", help="A new name.")
@click.option("--root-domain", help="Only until one of its Genies has run.")
@_connection
@click.option("--funded/--unfunded", default=None)
@click.option("--enabled/--disabled", default=None)
def set_(current: str, funded: bool | None, enabled: bool | None, **typed: Any) -> None:
    """Change a Marquee."""
    marquee_id = _id(current)
    marquees.change(options.actor(), marquee_id, _fields(**typed))
    if funded is not None:
        availability.set_funded(options.actor(), marquee_id, funded)
    if enabled is not None:
        availability.set_enabled(options.actor(), marquee_id, enabled)


@marquee.command()
@options.name
@click.argument("host")
@click.option("--username", required=True)
def login(name: str, host: str, username: str) -> None:
    """Store a registry's credentials. The password is read from standard input."""
    password = options.secret_from_stdin("registry password")
    with plainly():
        registry = Registry(host=host, username=username, password=password)
    marquees.change(options.actor(), _id(name), {}, registry)


@marquee.command()
@options.name
@options.wait
def setup(name: str, wait: bool) -> None:
    """Set a Marquee up again, and send it the images that changed."""
    marquees.set_up_again(options.actor(), _id(name))
    if wait:
        waiting.for_setup(_id(name))


@marquee.command("images")
@options.name
@click.argument("providers", nargs=-1)
@options.wait
def images_(name: str, providers: tuple[str, ...], wait: bool) -> None:
    """Get or update the runtime images: by default, every provider's."""
    marquees.set_up_again(options.actor(), _id(name), providers or list(PROVIDERS))
    if wait:
        waiting.for_setup(_id(name))


@marquee.command()
@options.name
def check(name: str) -> None:
    """Test the connection, and name each thing that is missing."""
    marquees.request_checkup(options.actor(), _id(name))
    findings = waiting.for_checkup(_id(name))
    output.listing(findings, ("name", "found", "fix"), False)


@marquee.command()
@options.name
@click.argument("fingerprint")
def trust(name: str, fingerprint: str) -> None:
    """Trust the changed host key that has this fingerprint."""
    marquees.trust_host_key(options.actor(), _id(name), fingerprint)


@marquee.command()
@options.name
@click.option("--confirm", metavar="NAME", default="", help="The Marquee's name, again.")
def remove(name: str, confirm: str) -> None:
    """Forget a Marquee and its chats. Nothing on the host is stopped or deleted."""
    for line in marquees.remove(options.actor(), _id(name), confirm):
        output.note(line)


@marquee.command()
@options.name
def token(name: str) -> None:
    """Print a new token that can report this Marquee's state. The old one stops working."""
    click.echo(availability.new_report_token(options.actor(), _id(name)))


@marquee.command()
@options.name
@click.argument("state", metavar="present|empty|gone")
def report(name: str, state: str) -> None:
    """Report the state of a Marquee's infrastructure."""
    click.echo(availability.report_infrastructure(options.actor(), _id(name), state).detail)


@marquee.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List the Marquees."""
    with transaction() as db:
        rows = [each.listing() for each in stored.every(db)]
    output.listing(rows, ("name", "root_domain", "status", "setup", "detail"), as_json)


def _id(name: str) -> UUID:
    with transaction() as db:
        return stored.named(db, name).id


def _fields(**typed: Any) -> dict[str, Any]:
    return {
        name.removesuffix("_file"): texts.read_text(value) if isinstance(value, Path) else value
        for name, value in options.given(**typed).items()
    }


COMMANDS = (marquee,)
