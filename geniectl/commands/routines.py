"""`geniectl routine`."""

import sys
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

from fleet.routines.config import SETTINGS
from fleet.support import texts
from geniectl import options, output, setting_options
from geniectl.client import call
from geniectl.commands import tasks

Json = dict[str, Any]
# The others are arguments, or have commands or options of their own.
OPTIONS = [
    s for s in SETTINGS.values() if s.name not in ("name", "agent", "marquee", "pull_request")
]
_config = options.several(
    setting_options.of(OPTIONS),
    click.option(
        *("--pull-request/--no-pull-request", "--pr/--no-pr"),
        default=None,
        help=SETTINGS["pull_request"].help,
    ),
    click.option(
        "--on", "marquee", metavar="MARQUEE", type=options.TEXT, help="Where its tasks run."
    ),
    click.option("--owner", metavar="NAME", type=options.TEXT, help="Whom it acts as. For admins."),
    options.as_json,
)
_text = click.argument("text", type=options.TEXT, required=False)
_one = options.several(options.name, options.as_json)


@click.group()
def routine() -> None:
    """Manage routines: prompts that become tasks on a schedule or on a webhook."""


@routine.command()
@options.name
@_text
@click.option(
    "--agent", required=True, metavar="AGENT", type=options.TEXT, help="Who gets its tasks."
)
@_config
def add(name: str, agent: str, owner: str | None, **typed: Any) -> None:
    """Add a routine with the prompt TEXT. A TEXT of - is read from standard input."""
    config = _given(**typed) | {"name": name, "agent": agent}
    _report(call("add_routine", config=config, owner=owner))


@routine.command("set")
@click.argument("current", metavar="NAME", type=options.TEXT)
@_text
@click.option("--name", type=options.TEXT, help="A new name.")
@_config
def set_(current: str, name: str | None, owner: str | None, **typed: Any) -> None:
    """Change a routine. TEXT is a new prompt."""
    config = _given(**typed) | options.given(name=name)
    _report(call("change_routine", routine=_id_of(current), config=config, owner=owner))


@routine.command()
@_one
def pause(name: str) -> None:
    """Keep a routine from making tasks. Those that it has made go on."""
    _report(call("change_routine", routine=_id_of(name), config={"paused": True}))


@routine.command()
@_one
def resume(name: str) -> None:
    """Let a paused routine make tasks again."""
    _report(call("change_routine", routine=_id_of(name), config={"paused": False}))


@routine.command()
@_one
@options.wait
def run(name: str, wait: bool) -> None:
    """Make a task of a routine now."""
    tasks.report(call("run_routine", routine=_id_of(name)), wait)


@routine.command()
@_one
def secret(name: str) -> None:
    """Replace the secret of a routine's webhook, and print the new one."""
    renewed = call("renew_routine_secret", routine=_id_of(name))
    output.note(renewed["notice"])
    output.result(renewed, renewed["secret"])


@routine.command()
@_one
def rm(name: str) -> None:
    """Remove a routine. Its tasks stay."""
    output.result(call("remove_routine", routine=_id_of(name)))


@routine.command()
@click.option("--agent", metavar="AGENT", type=options.TEXT, help="Only this Agent's.")
@options.as_json
def ls(agent: str | None) -> None:
    """List the routines."""
    rows = [
        each | {"next": "paused" if each["paused"] else "".join(each["next_times"][:1])}
        for each in call("list_routines", agent=agent)
    ]
    output.listing(rows, "name", "agent", "owner", "when", "next")


@routine.command()
@_one
def show(name: str) -> None:
    """Show a routine and its next three times."""
    _report(call("find_routine", name=name))


@routine.command()
@_one
@click.option("--count", default=20, show_default=True)
def log(name: str, count: int) -> None:
    """List the times that a routine was due or called on, and what came of each."""
    found = call("list_firings", routine=_id_of(name), count=count)
    output.listing(found, "at", "cause", "state", "task", "detail")


def _id_of(name: str) -> str:
    return str(call("find_routine", name=name)["id"])


def _given(text: str | None, marquee: str | None, pull_request: bool | None, **typed: Any) -> Json:
    if text is not None and typed["prompt"]:
        raise click.UsageError("Give either TEXT or --prompt-file.")
    if text == "-" and typed["secret"]:
        raise click.UsageError("Standard input can hold the prompt or the secret, but not both.")
    text = texts.decode(sys.stdin.buffer.read(), "The prompt") if text == "-" else text
    return setting_options.values(OPTIONS, typed) | options.given(
        prompt=text, marquee=marquee, pull_request=pull_request
    )


def _report(found: Json) -> None:
    zone = ZoneInfo((found["config"] or {}).get("time_zone", "UTC"))
    times = [datetime.fromisoformat(each).astimezone(zone) for each in found["next_times"]]
    lines = [
        "{name}: {when}. Its tasks go to {agent}.".format(**found),
        found["owner"] and f"It acts as {found['owner']}.",
        found["paused"] and f"It is paused. {found['pause_reason']}".strip(),
        *(f"Next: {each:%a %Y-%m-%d %H:%M %Z}" for each in times),
        found["url"] and f"Webhook: {found['url']}",
        found["secret"] and f"Secret, which is not shown again: {found['secret']}",
    ]
    output.note(found["notice"])
    output.result(found, "\n".join(filter(None, lines)))


COMMANDS = (routine,)
