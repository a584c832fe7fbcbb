"""The commands of `genie` that become another program, with the Genie's environment."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from runtime.genie import config
from runtime.genie.config import Config
from runtime.genie.workspace import directory, lock

ETC = Path(__file__).parents[1] / "etc"


def execute(settings: Config, command: Sequence[str], when_ready: bool) -> NoReturn:
    if when_ready:
        lock.wait_until_free()
    _become(command, settings.cli_environment(), directory.current(settings))


def shell(settings: Config) -> NoReturn:
    interactive = [str(ETC / "shell.sh")] if sys.stdin.isatty() else []
    _become(["/bin/bash", *interactive], settings.cli_environment(), directory.current(settings))


def sshd() -> NoReturn:
    """Serve one SSH connection on standard input and output."""
    # On the volume if it can be, so that a client's known_hosts outlives a redeploy.
    for key in (config.RECORDS / "ssh_host_key", config.SCRATCH / "ssh_host_key"):
        make_or_try = ["-y", "-P", ""] if key.exists() else ["-t", "ed25519", "-N", ""]
        keygen = ["/usr/bin/ssh-keygen", "-q", "-f", str(key), *make_or_try]
        if not subprocess.run(keygen, input=b"", capture_output=True).returncode:
            break
    command = ["/usr/sbin/sshd", "-i", "-e", "-f", str(ETC / "sshd_config"), "-h", str(key)]
    _become(command, os.environ, Path("/"))


def ssh_session() -> NoReturn:
    # sshd gives its sessions a bare environment. The container's first process has the image's.
    for entry in filter(None, Path("/proc/1/environ").read_bytes().split(b"\0")):
        os.environb.update([entry.partition(b"=")[::2]])
    settings = config.load()
    if command := os.environ.pop("SSH_ORIGINAL_COMMAND", ""):
        _become(["/bin/bash", "-c", command], settings.cli_environment(), Path.cwd())
    shell(settings)


def mcp_server(settings: Config, name: str) -> NoReturn:
    """Start an MCP server for the CLI, which then neither expands a variable nor stores a token."""
    if name not in settings.mcp_servers:
        raise config.ConfigError(f"This Genie has no MCP server named {name}.")
    server = settings.mcp_servers[name]
    if name == "docker":
        _wait_for_socket(server["env"]["DOCKER_HOST"].removeprefix("unix://"))
    environment = settings.tool_environment() | server["env"]
    # Without a folder of its own it stays in the CLI's, which may be a task's.
    folder = directory.current(settings) / server["cwd"] if server["cwd"] else Path.cwd()
    _become([server["command"], *server["args"]], environment, folder)


def _wait_for_socket(path: str) -> None:
    """Wait for the Docker proxy, which may come second after a reboot."""
    for _ in range(100):
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(path) == 0:
                return
        time.sleep(0.1)


def _become(command: Sequence[str], environment: Mapping[str, str], folder: Path) -> NoReturn:
    os.chdir(folder)
    # Python ignores SIGPIPE, and the command would inherit that.
    arguments = ["env", "--default-signal", "--", *command]
    os.execve("/usr/bin/env", arguments, {**environment, "PWD": str(folder)})
