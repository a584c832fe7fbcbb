"""What several commands ask for."""

import getpass
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from fleet.errors import FleetError
from fleet.support import texts
from fleet.support.validation import storable
from geniectl.output import JSON_FLAG

F = TypeVar("F", bound=Callable[..., Any])


class _Text(click.types.StringParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return storable(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


TEXT = _Text()
FILE = click.Path(path_type=Path, readable=False)  # whoever reads it names the cause
name = click.argument("name", type=TEXT)
on = click.option("--on", metavar="MARQUEE", type=TEXT, help="Needed if there is a choice.")
wait = click.option("--wait", is_flag=True, help="Wait for the job, and exit with its result.")
as_json = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({JSON_FLAG: value}),
    help="Print JSON.",
)
confirm = click.option("--confirm", metavar="NAME", default="", help="The Agent's name, again.")
remove_backups = click.option("--remove-backups", is_flag=True, help="Otherwise they are kept.")


def several(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def secret_from_stdin(what: str) -> str:
    """Read a secret from stdin. Every user of the machine could read an argument."""
    if sys.stdin.isatty():
        secret = getpass.getpass(f"The {what}: ")
    else:
        secret = texts.decode(sys.stdin.buffer.read(), f"The {what}").strip("\n")
    if not secret.strip():
        raise FleetError(f"The {what} on standard input is empty.")
    return secret


def given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
