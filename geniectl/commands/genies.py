"""Start, stop and use Genies."""

import time
from typing import Any

import click

from fleet.errors import FleetError
from geniectl import options, output, waiting
from geniectl.client import call

one_genie = options.several(options.name, options.on, options.as_json)
some_genies = options.several(
    click.argument("names", metavar="NAME...", nargs=-1, required=True, type=options.TEXT),
    *(options.on, options.wait, options.as_json),
)


@click.command()
@one_genie
@click.option("--empty", is_flag=True, help="Even if its data volume is gone. Takes --confirm.")
@options.confirm
@options.wait
def start(name: str, on: str | None, empty: bool, confirm: str, wait: bool) -> None:
    """Start an Agent on a Marquee. Changes nothing if it runs already."""
    started = call("start_genie", agent=name, marquee=on, empty=empty, confirm=confirm)
    output.note(started["notice"])
    _report([started], wait)


@click.command()
@some_genies
def stop(names: tuple[str, ...], on: str | None, wait: bool) -> None:
    """Remove Genies' containers. Their data is kept."""
    _in_bulk("stop", names, on, wait)


@click.command()
@some_genies
def restart(names: tuple[str, ...], on: str | None, wait: bool) -> None:
    """Deploy Genies again, on their data."""
    _in_bulk("restart", names, on, wait)


@click.command()
@one_genie
@options.wait
def wake(name: str, on: str | None, wait: bool) -> None:
    """Wake a Genie that is asleep. One that was stopped stays stopped."""
    _report([call("wake_genie", genie=id_of(name, on))], wait)


@click.command("apply-now")
@one_genie
@options.wait
def apply_now(name: str, on: str | None, wait: bool) -> None:
    """Apply a saved change without waiting for the Genie to be idle."""
    _report([call("apply_now", genie=id_to_interrupt(name, on))], wait)


@click.command()
@one_genie
@options.confirm
@options.remove_backups
@options.wait
def purge(name: str, on: str | None, wait: bool, **choices: Any) -> None:
    """Stop a Genie and DELETE its data on that Marquee, and its tasks."""
    _report([call("purge_genie", genie=id_to_interrupt(name, on), **choices)], wait)


@click.command()
@options.as_json
def ls() -> None:
    """List the Genies."""
    output.listing(call("list_genies"), "agent", "marquee", "status", "condition", "url", "detail")


@click.command("runs")
@click.argument("name", type=options.TEXT, required=False)
@options.on
@options.as_json
def list_runs(name: str | None, on: str | None) -> None:
    """List playbook runs, of one Genie or of all, newest first. The JSON has steps and logs."""
    found = call("list_genie_runs", genie=id_of(name, on)) if name else call("list_runs")
    output.listing(found, "started_at", "playbook", "result", "step", "reason")


@click.command()
@one_genie
def history(name: str, on: str | None) -> None:
    """List what happened to a Genie, newest first."""
    output.listing(
        call("list_genie_events", genie=id_of(name, on)), "at", "actor", "kind", "detail"
    )


@click.command()
@one_genie
@click.option("--lines", default=200, show_default=True)
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
def logs(name: str, on: str | None, lines: int, follow: bool) -> None:
    """Print the log of a Genie's container."""
    genie, said = id_of(name, on), set[str]()
    while True:
        now = call("get_log", genie=genie, lines=lines)["text"].splitlines()
        # Each line begins with its time, so no two are alike.
        if new := "\n".join(line for line in now if line not in said):
            output.result({"text": new}, new)
        if not follow:
            return
        said = set(now)
        time.sleep(2)


@click.command()
@one_genie
def usage(name: str, on: str | None) -> None:
    """Show whether a Genie is busy, and its CPU, memory and data."""
    found = call("get_usage", genie=id_of(name, on))
    output.listing([found], *found)


@click.command()
@one_genie
def password(name: str, on: str | None) -> None:
    """Print the password of a Genie's own address and API."""
    shown = call("reveal_password", genie=id_of(name, on))
    output.result(shown, shown["text"])


def id_of(name: str, marquee: str | None) -> str:
    return str(call("find_genie", agent=name, marquee=marquee)["id"])


def id_to_enter(name: str, marquee: str | None) -> str:
    """Find the Genie. If it is asleep, wake it and wait for that."""
    genie = call("find_genie", agent=name, marquee=marquee)
    if genie["asleep"]:
        output.note(f"Waking {genie['agent']}…")
        waiting.for_genie(call("wake_genie", genie=genie["id"]))
    return str(genie["id"])


def id_to_interrupt(name: str, marquee: str | None) -> str:
    """Find the Genie, and say first which of its tasks the command will interrupt."""
    genie = call("find_genie", agent=name, marquee=marquee)
    output.note(genie["interruption"])
    return str(genie["id"])


def _in_bulk(action: str, names: tuple[str, ...], on: str | None, wait: bool) -> None:
    ids = [id_to_interrupt(name, on) for name in names]
    if len(ids) == 1:
        return _report([call(f"{action}_genie", genie=ids[0])], wait)
    refused = call("act_in_bulk", action=action, genies=ids)["refused"]
    _report([call("get_genie", genie=each) for each in ids if each not in refused], wait)
    if refused:
        raise FleetError(" ".join(refused.values()))
    return None


def _report(genies: list[dict[str, Any]], wait: bool) -> None:
    genies = [waiting.for_genie(genie) if wait else genie for genie in genies]
    output.result(genies, "\n".join(map(_line, genies)))


def _line(genie: dict[str, Any]) -> str:
    state = "{status}" if genie["condition"] == genie["status"] else "{status} ({condition})"
    return ("{agent} on {marquee}: " + state + " {url} {detail}").format(**genie).strip()


COMMANDS = (
    *(start, stop, restart, wake, apply_now, purge, ls, list_runs),
    *(history, logs, usage, password),
)
