"""Run a command through a Marquee's Docker, which also works while a Genie's address does not."""

import os
import select
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO

from fleet.errors import FleetError
from fleet.marquees import remote_shell, ssh_pace, ssh_pool
from fleet.store.overview import Genie


def run(genie: Genie, command: Sequence[str], terminal: bool) -> int:
    docker = ["docker", "exec", "-it" if terminal else "-i", genie.target.container]
    docker += ["genie", "exec", *command]
    if not genie.marquee.address:
        return subprocess.run(docker).returncode
    with ssh_pool.shared(genie.marquee.account) as connection:
        try:
            connection.open(patient=True)
        except ssh_pace.SshError as error:
            said = " ".join(str(error).splitlines()[-2:])
            raise FleetError(f"{genie.marquee.name} cannot be reached over SSH. ({said})") from None
        with subprocess.Popen(
            connection.command(f"exec {shlex.join(docker)}", terminal),
            stdout=subprocess.PIPE,
            stderr=None if terminal else subprocess.PIPE,
            cwd=ssh_pace.folder(),
            bufsize=0,
        ) as process:
            errors = threading.Thread(
                target=_pass_on, args=[process.stderr, sys.stderr], daemon=True
            )
            errors.start()
            _pass_on(process.stdout, sys.stdout)
            errors.join()
    return process.returncode


def _pass_on(source: IO[bytes] | None, sink: IO[str]) -> None:
    """Copy the command's own output, without what the SSH user's profile printed before it."""
    if source is None:
        return
    with source:
        chunk = remote_shell.skip_to_own(source)
        try:
            while chunk or (chunk := source.read(1 << 16)):
                select.select([], [sink], [])  # our caller may have made it non-blocking
                chunk = chunk[os.write(sink.fileno(), chunk) :]
        except BrokenPipeError:
            return  # closing the source tells the command
