"""What the action plugins share. They use the connection directly, so no module is shipped."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS
from fleet.deploy import genie_file, render
from fleet.deploy.failures import Cause, StepError
from fleet.errors import FleetError
from fleet.genies.target import BY_HAND, Target
from fleet.settings import settings
from fleet.support import texts
from host import guard
from plugin_utils import processes

Result = dict[str, Any]
# The credentials come on stdin, and last only as long as the pull.
PULL = """config=$(mktemp -d); trap 'rm -rf "$config"' EXIT; cat >"$config/config.json"
engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
docker --config "$config" --host "$engine" pull "$1"
"""


def as_result(reply: dict[str, Any]) -> Result:
    if reply["rc"]:
        details: Result = {key: reply[key] for key in ("cause", "host_generation") if key in reply}
        return {"failed": True, "rc": reply["rc"], "msg": reply["stderr"], **details}
    return {"stdout": reply["stdout"]}


def prelude(*names: str) -> str:
    """Read the shell functions of host/NAME.sh."""
    folder = Path(guard.__file__).parent
    return "".join((folder / f"{name}.sh").read_text() for name in names)


def _volume_tools(script: str) -> dict[str, str]:
    """Give a script the programs that it runs inside the data volume, if it names them."""
    paths = [f"home/{path}" for each in PROVIDERS.values() for path in each.secret_paths]
    secret_files = {
        # Without the runtime's record of them, the next start writes the credentials afresh.
        "paths": [*paths, ".genie/credentials.json"],
        "settings": {
            f"home/{file}": keys
            for each in PROVIDERS.values()
            for file, keys in each.secret_settings.items()
        },
    }
    tools = {"secret_files": json.dumps(secret_files)}
    for name in ("volume_secrets", "volume_unpack"):
        if f"${name}" in script:
            tools[name] = Path(guard.__file__).with_name(f"{name}.py").read_text()
    return tools


def _source(program: Path, request: dict[str, Any]) -> str:
    return f"{program.read_text()}\nmain(json.loads({json.dumps(request)!r}))\n"


class HostCommandError(Exception):
    def __init__(self, **reply: Any) -> None:
        self.result = as_result(reply)


class GenieAction(ActionBase):
    _supports_check_mode = True
    _reported_at = 0.0

    def perform(self, args: dict[str, Any]) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        try:
            return self.perform(self._task.args)
        except HostCommandError as error:
            return error.result
        except FleetError as error:
            cause = error.cause if isinstance(error, StepError) else Cause.BAD_INPUT
            return {"failed": True, "cause": cause.value, "msg": str(error)}

    @property
    def attempt(self) -> dict[str, Any]:
        """What the gate found out, as plain values: YAML cannot write Ansible's tagged ones."""
        return dict(json.loads(json.dumps(self.variables["ansible_facts"]["genie_attempt"])))

    @property
    def target(self) -> Target:
        return Target(**self.attempt["target"])

    @property
    def seconds_left(self) -> float:
        return max(0.0, float(self.attempt["deadline"]) - time.time())

    @property
    def local_folder(self) -> Path:
        """Private, and removed by Ansible when it exits."""
        return Path(constants.DEFAULT_LOCAL_TMP) / str(self.attempt["run"])

    def read_file(self, name: str, what: str, variable: str) -> tuple[Path, str]:
        path = Path(name).expanduser().absolute()
        if not path.is_file():
            raise FleetError(f"There is no {what} at {path}. Name one in {variable}.")
        try:
            readable = Path(self._loader.get_real_file(str(path)))  # decrypts an Ansible vault
        except AnsibleError as error:
            raise FleetError(f"Cannot read {path}: {error}") from None
        try:
            content = texts.read_bytes(readable, 4 * settings().max_text_bytes)
        finally:
            self._loader.cleanup_tmp_file(str(readable))
        return path, texts.decode(content, str(path))

    def read_genie(self, name: str) -> genie_file.GenieFile:
        path, text = self.read_file(name, "Genie file", "genie_chat_file")
        return genie_file.parse(text, path)

    def on_host(
        self, script: str, mode: str, arguments: Sequence[str] = (), may_be_foreign: bool = False
    ) -> Result:
        request = self._request(script, mode, arguments, may_be_foreign)
        return self.run_python(Path(guard.__file__), request)

    def guarded_stream(self, script: str, direction: str, arguments: Sequence[str]) -> str:
        """The command for a script that needs stdin or stdout, so the guard is an argument."""
        request = self._request(script, "hold", arguments, False)
        request |= {"stream": direction, "stall_seconds": settings().copy_stall_seconds}
        source = _source(Path(guard.__file__), request)
        return shlex.join([self._python, "-I", "-S", "-c", source])

    def _request(
        self, script: str, mode: str, arguments: Sequence[str], may_be_foreign: bool
    ) -> dict[str, Any]:
        target, attempt = self.target, self.attempt
        return {
            "mode": mode,
            "dry": self._task.check_mode,
            "prelude": prelude("routes", "prelude", "volumes"),
            "script": script,
            "arguments": list(map(str, arguments)),
            "owner": target.owner,
            "project": target.project,
            "generation": attempt["generation"],
            "run": attempt["run"],
            "siblings": attempt["siblings"],
            # A panel's chat may not have its project yet, and its volumes are its own regardless.
            "may_be_foreign": may_be_foreign or (mode == "hold" and target.installation != BY_HAND),
            "seconds": min(self.seconds_left, 60) if mode == "look" else self.seconds_left,
            "variables": {
                **target.owner,
                **{
                    name: getattr(target, name)
                    for name in ("project", "container", "network", "host_name")
                },
                **{name: attempt[name] for name in ("image", "run", "copy")},
                **attempt["volume"],
                **_volume_tools(script),
                "volumes": " ".join(target.volumes),
            },
        }

    def run_python(self, program: Path, request: dict[str, Any]) -> Result:
        if folder := os.environ.get("GENIE_RUN_FOLDER"):
            processes.await_connection(Path(folder))
        done = self._low_level_execute_command(
            f"{shlex.quote(self._python)} -I -S -",
            in_data=_source(program, request).encode(),
            sudoable=False,
        )
        return as_result(done if done["rc"] else json.loads(done["stdout"].splitlines()[-1]))

    @property
    def _python(self) -> str:
        return sys.executable if self.is_local else "python3"

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def ssh_command(self) -> tuple[list[str], str]:
        """The connection's own command line and host, so that its open session is reused."""
        connection = self._connection
        command = connection._build_command(connection.get_option("ssh_executable"), "ssh")
        return [word.decode() for word in command], str(connection.get_option("host"))

    def report(self, progress: str, always: bool = False) -> None:
        """For the operator's terminal, and for the job that follows this run."""
        if always or time.monotonic() - self._reported_at > 1:
            self._reported_at = time.monotonic()
            self._display.display(f"  {progress}")
            if file := os.environ.get("GENIE_PROGRESS_FILE"):
                Path(file).write_text(progress)

    def shell(self, command: str) -> str:
        done = self._low_level_execute_command(command, sudoable=False)
        if done["rc"]:
            raise HostCommandError(rc=done["rc"], stderr=done["stderr"] or done["stdout"])
        return str(done["stdout"]).strip()

    def on_marquee(self, command: str) -> list[str]:
        if self.is_local:
            return ["sh", "-c", command]
        ssh, host = self.ssh_command()
        return [*ssh, host, shlex.join(["sh", "-c", command])]

    def stream(self, command: str, feed: Iterable[bytes] = (), doing: str = "") -> str:
        """A long command, fed from here. Returns its last lines, without any warnings."""
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(self.on_marquee(command), **pipes)
        lines: deque[str] = deque(maxlen=2000)
        answer: deque[str] = deque(maxlen=2000)

        def listen(pipe: Iterable[bytes]) -> None:
            for line in filter(None, (each.decode(errors="replace").strip() for each in pipe)):
                lines.append(line)
                if pipe is process.stdout:
                    answer.append(line)
                if doing:
                    self.report(f"{doing}: {line[:120]}")

        listeners = [
            threading.Thread(target=listen, args=[pipe], daemon=True)
            for pipe in (process.stdout, process.stderr)
        ]
        for listener in listeners:
            listener.start()
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:  # its exit code says why
            process.stdin.writelines(feed)
        process.wait()
        for listener in listeners:
            listener.join(5)
        output = "\n".join(lines)
        if process.returncode == 255:
            raise AnsibleConnectionFailure(output)
        if process.returncode:
            raise HostCommandError(rc=process.returncode, stderr=output[-2000:])
        return "\n".join(answer)

    def pull(self, image: str, logins: Sequence[Registry]) -> None:
        index = self.shell("docker info --format '{{.IndexServerAddress}}'")
        config = render.docker_config(logins, index).encode()
        self.stream(shlex.join(["sh", "-c", PULL, "sh", image]), [config], f"Pulling {image}")

    def run_local(self, command: Sequence[str], seconds: float, **options: Any) -> Result:
        """Run rsync or ssh, and report as a task would."""
        options.setdefault("stdin", subprocess.DEVNULL)
        try:
            done = subprocess.run(command, capture_output=True, timeout=seconds, **options)
        except subprocess.TimeoutExpired:
            return {"failed": True, "rc": guard.TIMED_OUT, "msg": f"{command[0]} timed out."}
        errors = done.stderr.decode(errors="replace")
        if done.returncode == 255:
            raise AnsibleConnectionFailure(errors)
        if done.returncode:
            return {"failed": True, "rc": done.returncode, "msg": errors}
        return {"changed": True}

    def rsync(self, source: Path, destination: str, permissions: str) -> Result:
        """The destination is below ~/.genie-fleet, and its parent must exist."""
        if self._task.check_mode:
            return {"changed": True}
        command = ["rsync", "--recursive", "--perms", f"--chmod={permissions}", f"{source}/"]
        if self.is_local:
            return self.run_local([*command, f"{guard.STATE}/{destination}"], self.seconds_left)
        ssh, host = self.ssh_command()
        host = f"[{host}]" if ":" in host else host
        remote = [f"--rsh={shlex.join(ssh)}", f"{host}:.genie-fleet/{destination}"]
        return self.run_local([*command, *remote], self.seconds_left)
