"""Run commands on a Marquee over the task's own connection.

No module is shipped, since that costs about half a second for each task.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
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
from host import guard
from plugin_utils import processes, scripts
from plugin_utils.internals import ActionPlugin

Reply = dict[str, Any]
SSH_FAILED = 255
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

    def run(self, command: str, stdin: str = "") -> tuple[str, str]:
        """Run a shell command, and return its standard output and error."""
        if folder := os.environ.get("GENIE_RUN_FOLDER"):
            processes.await_connection(Path(folder))
        code, stdout, stderr = self._action.execute(shlex.join(["sh", "-c", command]), stdin)
        if code:
            raise CommandError(code, stderr or stdout)
        return stdout.strip(), stderr

    def run_program(self, module: ModuleType, request: Mapping[str, Any]) -> Reply:
        """Pipe a program from host/ to the Marquee's Python, and return its reply."""
        command = f"exec {shlex.quote(self._python)} -I -S -"
        stdout, _ = self.run(command, scripts.program(module, request))
        reply: Reply = json.loads(stdout.splitlines()[-1])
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
                # A user's shell profile may print first, and that would spoil the archive.
                for line in process.stdout or ():
                    if line == guard.STREAM_BEGINS:
                        break
                pipe = process.stdout or process.stdin
                assert pipe
                yield pipe
                process.wait()
            finally:
                process.kill()
                process.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        replies = [line for line in said.splitlines() if line.startswith('{"rc": ')]
        if not replies or process.returncode:
            raise _failure(process.returncode or 1, said)
        if (reply := json.loads(replies[-1]))["rc"]:
            raise CommandError(**reply)

    def feed(self, command: str, chunks: Iterable[bytes], doing: str = "") -> None:
        """Run a long command on this input. With `doing`, its lines are shown as progress."""
        process = subprocess.Popen(
            self._remote(command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        lines: deque[str] = deque(maxlen=2000)

        def listen() -> None:
            for raw in process.stdout or ():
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

    def rsync(self, source: Path, destination: str, permissions: str, seconds: float) -> None:
        """Copy a folder to below ~/.genie-fleet. The destination's parent must exist."""
        command = ["rsync", "--recursive", "--perms", f"--chmod={permissions}", f"{source}/"]
        if self._action.is_local:
            command.append(f"{guard.STATE}/{destination}")
        else:
            *ssh, host = self._action.ssh_command()
            host = f"[{host}]" if ":" in host else host
            command += [f"--rsh={shlex.join(ssh)}", f"{host}:.genie-fleet/{destination}"]
        try:
            done = subprocess.run(command, input=b"", capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise CommandError(guard.TIMED_OUT, "rsync timed out.") from None
        if done.returncode:
            raise _failure(done.returncode, done.stderr.decode(errors="replace"))

    def _remote(self, command: str) -> list[str]:
        """Return the local command that runs this one on the Marquee."""
        shell = ["sh", "-c", command]
        return shell if self._action.is_local else [*self._action.ssh_command(), shlex.join(shell)]


def _failure(code: int, said: str) -> Exception:
    return AnsibleConnectionFailure(said) if code == SSH_FAILED else CommandError(code, said)
