"""Run commands on a Marquee over the task's own connection.

No module is shipped, since that costs about half a second for each task.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from ansible.errors import AnsibleConnectionFailure

from fleet.agents.config import Registry
from fleet.deploy import docker_config
from fleet.deploy.failures import NOT_SENT
from fleet.marquees import remote_shell, ssh
from host import guard
from plugin_utils import processes, scripts
from plugin_utils.internals import ActionPlugin

Reply = dict[str, Any]
# The credentials come on stdin, and last only as long as the pull.
PULL = """config=$(mktemp -d); trap 'rm -rf "$config"' EXIT; cat >"$config/config.json"
engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
docker --config "$config" --host "$engine" pull "$1"
"""


class CommandError(Exception):
    """A command failed. `result` is what its task reports."""

    def __init__(self, rc: int, stderr: str, **reply: Any) -> None:
        kept = ("cause", "host_generation", "log_tail")
        details: Reply = {key: reply[key] for key in kept if key in reply}
        self.result: Reply = {"failed": True, "rc": rc, "msg": stderr, **details}


class Connection:
    def __init__(self, action: ActionPlugin, report: Callable[[str], None]) -> None:
        self._action, self._report = action, report
        self._python = sys.executable if action.is_local else "python3"
        # A second try would only count against us with the host's sshd and firewall.
        if (folder := os.environ.get("GENIE_RUN_FOLDER")) and (
            refusal := (Path(folder) / processes.NO_CONNECTION).read_text()
        ):
            raise AnsibleConnectionFailure(refusal)

    def run(self, command: str, stdin: str = "") -> tuple[str, str]:
        """Run a shell command, and return its standard output and error."""
        code, *said = self._action.execute(remote_shell.command(command), stdin)
        stdout, stderr = map(remote_shell.own, said)
        if code:
            raise CommandError(code, stderr or stdout)
        return stdout.strip(), stderr

    def run_program(self, module: ModuleType, request: Mapping[str, Any]) -> Reply:
        """Pipe a program from host/ to the Marquee's Python, and return its reply."""
        command = f"exec {shlex.quote(self._python)} -I -S -"
        stdout, _ = self.run(command, scripts.program(module, request))
        reply: Reply = json.loads(stdout)
        if reply["rc"]:
            raise CommandError(**reply)
        return reply

    @contextlib.contextmanager
    def stream_program(self, module: ModuleType, request: Mapping[str, Any]) -> Iterator[IO[bytes]]:
        """Run a program whose stdin or stdout is a stream. Its reply comes on standard error."""
        python = shlex.join([self._python, "-I", "-S", "-c", scripts.program(module, request)])
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        pipes[f"std{request['stream']}"] = subprocess.PIPE
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(self._remote(python), stderr=errors, **pipes)
            try:
                if process.stdout:
                    remote_shell.skip_to_own(process.stdout)
                pipe = process.stdout or process.stdin
                assert pipe
                yield pipe
                process.wait()
            finally:
                process.kill()
                process.wait()
            errors.seek(0)
            said = remote_shell.own(errors.read().decode(errors="replace"))
        replies = [line for line in said.splitlines() if line.startswith('{"rc": ')]
        if not replies or process.returncode:
            raise _failure(process.returncode or 1, said)
        if (reply := json.loads(replies[-1]))["rc"]:
            raise CommandError(**reply)

    def feed(self, command: str, chunks: Iterable[bytes], doing: str = "") -> None:
        """Run a long command on this input. With `doing`, its lines are shown as progress."""
        process = subprocess.Popen(
            self._remote(f"exec 2>&1; {command}", marks_errors=False),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        lines: deque[str] = deque(maxlen=2000)

        def listen() -> None:
            assert process.stdout
            lines.extend(
                remote_shell.skip_to_own(process.stdout).decode(errors="replace").splitlines()
            )
            for raw in process.stdout:
                if line := raw.decode(errors="replace").strip():
                    lines.append(line)
                    if doing:
                        self._report(f"{doing}: {line[:120]}")

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:  # its exit code says why
            process.stdin.writelines(chunks)
        process.wait()
        listener.join(5)
        if process.returncode:
            raise _failure(process.returncode, "\n".join(lines)[-2000:])

    def pull(self, image: str, logins: Sequence[Registry]) -> None:
        index, _ = self.run("docker info --format '{{.IndexServerAddress}}'")
        config = docker_config.render(logins, index).encode()
        self.feed(shlex.join(["sh", "-c", PULL, "sh", image]), [config], f"Pulling {image}")

    def send(self, source: Path, destination: str, seconds: float, private: bool = False) -> None:
        """Copy a folder to below ~/.genie-fleet. The destination's parent must exist."""

        def with_our_mode(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.mode = (0o755 if member.mode & 0o100 else 0o644) & (0o700 if private else 0o777)
            return member

        folder = f'"$HOME"/.genie-fleet/{shlex.quote(destination)}'
        command = self._remote(f"[ -d {folder} ] || mkdir {folder} && tar -xmopf - -C {folder}")
        with tempfile.TemporaryFile(dir=source.parent) as archive:
            with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
                tar.add(source, ".", filter=with_our_mode)
            archive.seek(0)
            try:
                done = subprocess.run(command, stdin=archive, capture_output=True, timeout=seconds)
            except subprocess.TimeoutExpired:
                raise CommandError(guard.TIMED_OUT, NOT_SENT) from None
        if done.returncode:
            said = remote_shell.own(done.stderr.decode(errors="replace")).splitlines()
            raise _failure(done.returncode, " ".join([NOT_SENT, *said[:2]]))

    def _remote(self, command: str, marks_errors: bool = True) -> list[str]:
        """Return the local command that runs this one on the Marquee."""
        shell = ["sh", "-c"] if self._action.is_local else self._action.ssh_command()
        return [*shell, remote_shell.command(command, marks_errors)]


def _failure(code: int, said: str) -> Exception:
    return AnsibleConnectionFailure(said) if code == ssh.FAILED else CommandError(code, said)
