"""The `genie` command inside the container."""

import json
import os
import sys

from runtime import cli_settings, config

USAGE = "usage: genie serve | genie exec COMMAND... | genie forget JSON"


def main(arguments: list[str]) -> None:
    try:
        match arguments:
            case ["serve"]:
                _serve(config.load())
            case ["exec", *command] if command:
                _exec(config.load(), command)
            case ["forget", secrets]:
                cli_settings.forget(config.HOME, *json.loads(secrets))
            case _:
                sys.exit(USAGE)
    except config.ConfigError as error:
        sys.exit(str(error))


def _serve(settings: config.Config) -> None:
    # Imported here so that `genie exec` does not pay for aiohttp.
    import asyncio

    from runtime.cli import CliError
    from runtime.serve import serve

    try:
        asyncio.run(serve(settings))
    except CliError as error:
        sys.exit(str(error))


def _exec(settings: config.Config, command: list[str]) -> None:
    os.chdir(config.WORKSPACE)
    # Python ignores SIGPIPE, and the command would inherit that.
    os.execve("/usr/bin/env", ["env", "--default-signal", *command], settings.cli_environment())
