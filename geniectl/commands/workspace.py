"""Work inside a Genie: a shell, a command, a copy, a port, and SSH.

Each imports its helpers when it runs, since the other commands should not pay for aiohttp.
"""

import re
import shlex
import sys
from typing import TYPE_CHECKING
from uuid import UUID

import click

from fleet.agents.providers.entry import HOME
from fleet.errors import FleetError
from fleet.settings import settings
from geniectl import client, options, output
from geniectl.commands.genies import id_of, id_to_enter
from geniectl.workspace import through_docker
from jobs.actions.people import sharing

if TYPE_CHECKING:
    from geniectl.workspace.streams import Door

SSH_CONFIG = """Host {alias}
    User genie
    ProxyCommand {command}
    # The panel's ticket and the Genie's certificate have done what a host key would do.
    StrictHostKeyChecking no
    UserKnownHostsFile /dev/null
    LogLevel ERROR"""


@click.command()
@options.name
@options.on
def shell(name: str, on: str | None) -> None:
    """Open a shell in a Genie."""
    from geniectl.workspace import console

    sys.exit(console.run(_door(name, on, "shell"), ["shell"], _has_a_terminal()))


@click.command("exec")
@options.name
@options.on
@click.argument("command", nargs=-1, required=True)
def exec_(name: str, on: str | None, command: tuple[str, ...]) -> None:
    """Run a command in a Genie, with the CLI's user, directory and environment."""
    terminal = _has_a_terminal()
    if settings().panel_url:
        from geniectl.workspace import console

        sys.exit(console.run(_door(name, on, "exec"), ["exec", *command], terminal))
    genie = sharing.enter(client.local_actor(), UUID(id_to_enter(name, on)), "exec")
    sys.exit(through_docker.run(genie, command, terminal))


@click.command()
@click.argument("source", type=options.TEXT)
@click.argument("destination", type=options.TEXT)
@options.on
@options.as_json
def cp(source: str, destination: str, on: str | None) -> None:
    """Copy a file or a folder to or from NAME:PATH. A relative PATH is in the CLI's directory."""
    from geniectl.workspace import copying

    try:
        match _in_a_genie(source), _in_a_genie(destination):
            case None, (name, path):
                size = copying.put(_door(name, on, "copy-in"), source, path)
            case (name, path), None:
                size = copying.get(_door(name, on, "copy-out"), path, destination)
            case _:
                raise FleetError("Write exactly one side as NAME:PATH, and ./ before a local a:b.")
    except OSError as error:
        raise FleetError(f"{error.filename2 or error.filename}: {error.strerror}.") from None
    output.result({"source": source, "destination": destination, "bytes": size})


@click.command()
@options.name
@click.argument("ports", metavar="[LOCAL:]PORT")
@options.on
@options.as_json
def forward(name: str, ports: str, on: str | None) -> None:
    """Offer a Genie's port on 127.0.0.1, until Ctrl-C. A LOCAL of 0 takes a free port."""
    from geniectl.workspace import forwarding

    found = re.fullmatch(r"(?:(\d{1,5}):)?([1-9]\d{0,4})", ports, re.ASCII)
    if not found or max(int(each) for each in found.groups("0")) > 65535:
        raise FleetError("Give a port such as 5173, or a local one before it: 8080:5173.")
    door, port = _door(name, on, "forward"), int(found[2])
    with forwarding.listen(int(found[1] or port)) as server:
        local = server.getsockname()[1]
        said = f"127.0.0.1:{local} leads to port {port} of {name}. Ctrl-C ends that."
        output.result({"local_port": local, "port": port}, said)
        forwarding.serve(door, server, port)


@click.command()
@options.name
@options.on
@click.option("--stdio", is_flag=True, help="Be the ProxyCommand: carry one SSH connection.")
def ssh(name: str, on: str | None, stdio: bool) -> None:
    """Print the lines for ~/.ssh/config with which ssh, rsync and editors reach a Genie."""
    from geniectl.workspace import console

    if stdio:
        sys.exit(console.run(_door(name, on, "ssh"), ["sshd"], on_a_terminal=False))
    id_of(name, on)
    words = ["geniectl", "ssh", "--stdio", *(("--on", on) if on else ()), "--", name]
    alias = re.sub(r"[^a-z0-9]+", "-", " ".join(["genie", name, on or ""]).lower()).strip("-")
    click.echo(SSH_CONFIG.format(alias=alias, command=shlex.join(words).replace("%", "%%")))


def _door(name: str, on: str | None, purpose: str) -> "Door":
    from geniectl.workspace.streams import Door

    return Door(id_to_enter(name, on), purpose)


def _in_a_genie(typed: str) -> tuple[str, str] | None:
    name, colon, path = typed.partition(":")
    if not (name and colon) or name.startswith(("/", "./", "../")):
        return None
    return name, re.sub("^~(?=/|$)", HOME, path) or "."


def _has_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


COMMANDS = (shell, exec_, cp, forward, ssh)
