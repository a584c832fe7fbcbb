"""Start, stop and use Genies."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from fleet import genie_api, ssh
from fleet.errors import FleetError
from fleet.store import agents, marquees, overview, runs
from fleet.store.chats import Chat
from fleet.store.db import transaction
from fleet.store.overview import Genie
from geniectl import options, output, waiting
from jobs.actions import chats

one_genie = options.several(options.name, options.on)


@click.command()
@one_genie
@options.wait
def start(name: str, on: str | None, wait: bool) -> None:
    """Start an Agent on a Marquee. Changes nothing if it runs already."""
    with transaction() as db:
        agent = agents.named(db, name)
        marquee_id = marquees.named(db, on).id if on else None
    started = chats.start(options.actor(), agent.id, marquee_id)
    if started.notice:
        output.note(started.notice)
    _report(started.chat, wait)


@click.command()
@one_genie
@options.wait
def stop(name: str, on: str | None, wait: bool) -> None:
    """Remove a Genie's container. Its data is kept."""
    _report(chats.stop(options.actor(), _genie(name, on).chat.id), wait)


@click.command()
@one_genie
@options.wait
def restart(name: str, on: str | None, wait: bool) -> None:
    """Deploy a Genie again, on its data."""
    _report(chats.restart(options.actor(), _genie(name, on).chat.id), wait)


@click.command("apply-now")
@one_genie
@options.wait
def apply_now(name: str, on: str | None, wait: bool) -> None:
    """Apply a saved change without waiting for the Genie to be idle."""
    _report(chats.apply_now(options.actor(), _genie(name, on).chat.id), wait)


@click.command()
@one_genie
@options.confirm
@options.wait
def purge(name: str, on: str | None, confirm: str, wait: bool) -> None:
    """Stop a Genie and DELETE its data on that Marquee."""
    _report(chats.purge(options.actor(), _genie(name, on).chat.id, confirm), wait)


@click.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List the Genies."""
    with transaction() as db:
        rows = [genie.listing() for genie in overview.every(db)]
    output.listing(rows, ("agent", "marquee", "status", "url", "detail"), as_json)


@click.command("runs")
@one_genie
@options.as_json
def list_runs(name: str, on: str | None, as_json: bool) -> None:
    """List a Genie's playbook runs, newest first. The JSON has steps and logs."""
    chat = _genie(name, on).chat
    with transaction() as db:
        found = runs.latest(db, chat.id, runs.KEPT_PER_SUBJECT)
    rows = json.loads(json.dumps(list(map(vars, found)), default=str))
    output.listing(rows, ("started_at", "playbook", "result", "step", "reason"), as_json)


@click.command()
@one_genie
def password(name: str, on: str | None) -> None:
    """Print the password of a Genie's own address and API."""
    click.echo(chats.reveal_password(options.actor(), _genie(name, on).chat.id))


@click.command()
@one_genie
@click.argument("text", type=options.TEXT)
def ask(name: str, on: str | None, text: str) -> None:
    """Run one headless turn and print the reply."""
    genie = _running(name, on)
    click.echo(genie_api.ask(genie.endpoint, genie.chat.password, text))


@click.command("exec")
@one_genie
@click.argument("command", nargs=-1, required=True)
def exec_(name: str, on: str | None, command: tuple[str, ...]) -> None:
    """Run a command in a Genie, with the CLI's user, directory and environment."""
    genie = _running(name, on)
    marquee = genie.marquee
    terminal = sys.stdin.isatty() and sys.stdout.isatty()
    argv = ["docker", "exec", "-it" if terminal else "-i", genie.target.container]
    argv += ["genie", "exec", *command]
    with tempfile.TemporaryDirectory() as folder:
        if marquee.address:
            argv = [
                *("ssh", "-t" if terminal else "-T", "-oLogLevel=ERROR"),
                *ssh.options(Path(folder), marquee.config().ssh_key, marquee.host_key),
                *("-p", str(marquee.ssh_port), "-l", marquee.ssh_user, marquee.address),
                shlex.join(argv),
            ]
        sys.exit(subprocess.run(argv).returncode)


def _genie(name: str, marquee: str | None) -> Genie:
    with transaction() as db:
        return overview.get(db, chats.locate(db, name, marquee).id)


def _running(name: str, marquee: str | None) -> Genie:
    genie = _genie(name, marquee)
    if genie.chat.status == "stopped":
        raise FleetError(f"{genie.agent.name} is stopped on {genie.marquee.name}. Start it first.")
    return genie


def _report(chat: Chat, wait: bool) -> None:
    if wait:
        waiting.for_chat(chat)
    with transaction() as db:
        row = overview.get(db, chat.id).listing()
    click.echo("{agent} on {marquee}: {status} {url} {detail}".format(**row).strip())


COMMANDS = (start, stop, restart, apply_now, purge, ls, list_runs, password, ask, exec_)
