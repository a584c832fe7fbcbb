"""`geniectl`."""

from typing import Any

import click
import psycopg

from fleet.errors import FleetError, ForbiddenError
from fleet.store.db import DatabaseDownError
from geniectl.commands import (
    agents,
    backups,
    by_hand,
    control_plane,
    credentials,
    fleet,
    genies,
    init,
    marquees,
    mcp,
    people,
    routines,
    spend,
    tasks,
    workspace,
)
from geniectl.up import interpreter

# EX_UNAVAILABLE and EX_NOPERM are from sysexits.h.
EXIT_CODES = {DatabaseDownError: 69, ForbiddenError: 77}


class _Geniectl(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FleetError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(EXIT_CODES.get(type(error), 1))
        except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
            raise click.ClickException(
                "The database is not up to date. Run `geniectl migrate`."
            ) from None


@click.group(cls=_Geniectl, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="genie-fleet")
def main() -> None:
    """Run AI coding agents on your own Docker hosts.

    With GENIE_PANEL_URL and GENIE_TOKEN it works through that panel.
    """
    interpreter.prepare()


for module in (
    agents,
    backups,
    by_hand,
    control_plane,
    credentials,
    fleet,
    genies,
    init,
    marquees,
    mcp,
    people,
    routines,
    spend,
    tasks,
    workspace,
):
    for command in module.COMMANDS:
        main.add_command(command)
