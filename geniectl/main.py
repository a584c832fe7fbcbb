"""`geniectl`."""

from typing import Any

import click
import psycopg

from fleet.errors import FleetError
from geniectl import agents, by_hand, control_plane, credentials, genies, marquees


class _Geniectl(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FleetError as error:
            raise click.ClickException(str(error)) from None
        except psycopg.errors.UndefinedTable:
            raise click.ClickException(
                "The database is not set up. Run `geniectl migrate`."
            ) from None


@click.group(cls=_Geniectl, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="genie-fleet")
def main() -> None:
    """Run AI coding agents on your own Docker hosts."""


for module in (agents, by_hand, control_plane, credentials, genies, marquees):
    for command in module.COMMANDS:
        main.add_command(command)
