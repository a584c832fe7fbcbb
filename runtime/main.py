"""The `genie` command inside the container."""

import json
import os
import socket
import sys
import time
from pathlib import Path

from runtime.genie import config

USAGE = "usage: genie serve | exec COMMAND... | mcp NAME | login JSON | docker-proxy"


def main(arguments: list[str]) -> None:
    try:
        match arguments:
            case ["exec", *command] if command:
                _exec(command, config.load().cli_environment(), config.WORKSPACE)
            case ["mcp", name]:
                _mcp(config.load(), name)
            case _:
                _with_asyncio(arguments)
    except config.ConfigError as error:
        sys.exit(str(error))


def _with_asyncio(arguments: list[str]) -> None:
    # Imported here so that `genie exec` does not pay for aiohttp.
    import asyncio

    from runtime.edge import docker_proxy
    from runtime.genie import git, login, serve
    from runtime.genie.cli import CliError

    match arguments:
        case ["serve"]:
            try:
                asyncio.run(serve.serve(config.load()))
            except CliError as error:
                sys.exit(str(error))
        case ["git-credential", action]:
            git.answer_credential_request(config.load(), action)
        case ["login", recipe]:
            asyncio.run(login.Login(json.loads(recipe)).run())
        case ["docker-proxy"]:
            asyncio.run(docker_proxy.serve())
        case _:
            sys.exit(USAGE)


def _mcp(settings: config.Config, name: str) -> None:
    """Start an MCP server for the CLI, which then neither expands a variable nor stores a token."""
    if name not in settings.mcp_servers:
        raise config.ConfigError(f"This Genie has no MCP server named {name}.")
    server = settings.mcp_servers[name]
    if name == "docker":
        _wait_for_socket(server["env"]["DOCKER_HOST"].removeprefix("unix://"))
    environment = settings.tool_environment() | server["env"]
    _exec([server["command"], *server["args"]], environment, config.WORKSPACE / server["cwd"])


def _wait_for_socket(path: str) -> None:
    """Wait for the Docker proxy, which may come second after a reboot."""
    for _ in range(100):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                return
        time.sleep(0.1)


def _exec(command: list[str], environment: dict[str, str], folder: Path) -> None:
    os.chdir(folder)
    # Python ignores SIGPIPE, and the command would inherit that.
    os.execve("/usr/bin/env", ["env", "--default-signal", *command], environment)
