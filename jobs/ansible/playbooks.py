"""The one module that runs Ansible."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import ansible_runner
import pexpect

from fleet import assets
from fleet.access.redaction import Redactor
from fleet.deploy.failures import Failure, classify
from fleet.deploy.outcome import Outcome, Result
from fleet.marquees import ssh
from fleet.settings import settings
from fleet.store import runs
from fleet.store.db import DATABASE_AWAY, transaction
from fleet.store.marquees import Marquee
from jobs.ansible import inventory, warm_client
from jobs.queue.lock import Lock
from jobs.rules import host_keys
from plugin_utils import processes

FOLDER_PREFIX = "genie-run-"
# Ansible gets these and no more: the runner writes its whole environment to disk.
PASSED_ON = ("HOME", "PATH", "TMPDIR", "USER", "SSL_CERT_FILE", "DOCKER_HOST", "DOCKER_CONTEXT")
SETTINGS_PASSED_ON = {
    *("base_image", "mana_url", "fibe_mcp_url", "gitea_mcp_url", "github_mcp_url"),
    *("copy_seconds", "copy_stall_seconds", "repository_lock_seconds"),
    *("deploy_seconds", "dev_mode", "health_wait_seconds", "probe_seconds", "min_free_disk_mb"),
    *("max_text_bytes", "max_skills", "max_file_bytes", "max_files", "max_total_file_bytes"),
}
# The role enforces the attempt's limit on the host. This is for when Ansible itself hangs.
OVERTIME_SECONDS = 20

# As in ansible.cfg.
KEEP_OPEN = ("-M", "-oControlPersist=10s", "-oServerAliveInterval=5", "-oServerAliveCountMax=3")

Watcher = Callable[[Outcome], bool]


class _Spawn(pexpect.spawn):
    def close(self, force: bool = True) -> None:
        """The runner closes it after it has ended, and need not sleep 0.1 s for that."""
        self.ptyproc.delayafterclose = 0
        super().close(force)


pexpect.spawn = _Spawn


class Session:
    """A private folder and one SSH connection to one Marquee."""

    def __init__(self, folder: Path, marquee: Marquee) -> None:
        self.folder = folder
        self.log = ""
        self.redactor = Redactor()
        self._marquee = marquee
        self._host = inventory.host_variables(marquee)
        if marquee.address:
            self._ssh = ssh.options(folder, marquee.config().ssh_key, marquee.host_key)
            self._host["ansible_ssh_common_args"] = shlex.join(self._ssh)

    @contextlib.contextmanager
    def connecting(self) -> Iterator[None]:
        """Opens the connection while Ansible starts. If that fails, Ansible's own try says why."""
        marquee = self._marquee
        if not marquee.address:
            yield
            return
        (self.folder / processes.CONNECTING).touch()
        command = [
            *("ssh", *self._ssh, "-S", str(self.folder / processes.CONTROL_SOCKET), *KEEP_OPEN),
            *("-p", str(marquee.ssh_port), "-l", marquee.ssh_user, marquee.address, "true"),
        ]
        nowhere: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(command, **nowhere) as early:
            try:
                yield
            finally:
                early.kill()

    @property
    def is_connected(self) -> bool:
        return (self.folder / processes.CONTROL_SOCKET).exists()

    def write(self, name: str, content: str | bytes) -> str:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    def play(
        self,
        playbook: str,
        variables: Mapping[str, Any],
        keep_going: Watcher = lambda outcome: True,
        seconds: float | None = None,
    ) -> Outcome:
        """`keep_going` is shown the progress a few times a second, and may cancel the run."""
        deadline = time.monotonic() + (seconds or settings().deploy_seconds + OVERTIME_SECONDS)
        lines: list[str] = []
        ended_as: list[Result] = []

        def must_end() -> bool:
            if time.monotonic() > deadline:
                ended_as.append("temporary")
            elif not keep_going(self._progress()):
                ended_as.append("cancelled")
            if ended_as:
                processes.kill_playbook(self.folder)
            return bool(ended_as)

        (self.folder / "outcome.json").unlink(missing_ok=True)
        self.write("progress", "")
        runner = ansible_runner.Runner(
            self._configure(playbook, variables),
            cancel_callback=must_end,
            event_handler=lambda event: lines.append(event.get("stdout", "")),
        )
        try:
            _, exit_code = runner.run()
        finally:
            processes.kill_playbook(self.folder)
        self.log = self.redactor.clean("\n".join(filter(None, lines)).replace("\r", ""))[-100_000:]
        outcome = self._conclude(ended_as[0] if ended_as else None, exit_code)
        host_keys.note(self._marquee, outcome)
        return outcome

    def _configure(self, playbook: str, variables: Mapping[str, Any]) -> Any:
        hosts = {"marquees": {"hosts": {ssh.HOST_ALIAS: self._host}}}
        config = ansible_runner.RunnerConfig(
            private_data_dir=str(self.folder),
            playbook=str(assets.PLAYBOOKS / f"{playbook}.yml"),
            inventory=self.write("inventory.json", json.dumps(hosts)),
            cmdline=shlex.join(["-e", "@" + self.write("variables.json", json.dumps(variables))]),
            settings={"pexpect_timeout": 0.25, "suppress_output_file": True},
            suppress_env_files=True,
            quiet=True,
        )
        config.prepare()
        # Without the runner's own callback, which would write every task's result to disk.
        config.env = self._environment()
        config.command[:1] = [
            *(sys.executable, "-I", "-S", warm_client.__file__, str(settings().ansible_socket)),
            str(Path(sys.executable).with_name("ansible-playbook")),
        ]
        return config

    def _environment(self) -> dict[str, str]:
        numbers = settings().model_dump(include=SETTINGS_PASSED_ON)
        return {
            **shared_environment(self.folder),
            **{f"GENIE_{name.upper()}": str(value) for name, value in numbers.items()},
            "GENIE_DOWNLOAD_ALLOW": ",".join(map(str, settings().download_allow)),
            "GENIE_OUTCOME_FILE": str(self.folder / "outcome.json"),
            "GENIE_PROGRESS_FILE": str(self.folder / "progress"),
            "GENIE_RUN_FOLDER": str(self.folder),
            "GENIE_WORKER_PID": str(os.getpid()),
            # One per run: a shared master would let a run with a wrong key in.
            "ANSIBLE_SSH_CONTROL_PATH": str(self.folder / processes.CONTROL_SOCKET),
        }

    def _outcome(self) -> Outcome:
        try:
            return Outcome.model_validate_json((self.folder / "outcome.json").read_bytes())
        except FileNotFoundError:
            return Outcome()

    def _progress(self) -> Outcome:
        progress = self.redactor.clean((self.folder / "progress").read_text(errors="replace"))
        return self._outcome().model_copy(update={"progress": progress})

    def _conclude(self, ended_as: Result | None, exit_code: int | None) -> Outcome:
        outcome = self._outcome()
        if outcome.result == "running" and ended_as == "cancelled":
            outcome.result, outcome.reason = "cancelled", "A newer request took its place."
        elif outcome.result == "running":
            # Ansible ended without a word: it was killed, ran out of time, or could not start.
            code = -1 if exit_code is None else exit_code
            verdict = classify(Failure(self.log, code, timed_out=ended_as == "temporary"))
            outcome.result = "temporary" if verdict.temporary else "terminal"
            outcome.reason = verdict.reason
        outcome.reason = self.redactor.clean(outcome.reason)
        outcome.log_tail = self.redactor.clean(outcome.log_tail)
        return outcome


def shared_environment(folder: Path) -> dict[str, str]:
    """What Ansible reads as soon as it is imported."""
    return {
        **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "ANSIBLE_CONFIG": str(assets.ANSIBLE_CONFIG),
        "ANSIBLE_CALLBACKS_ENABLED": "genie_outcome,genie_leash",
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_NOCOLOR": "1",
    }


def follow(run: runs.Run, held: Lock) -> Watcher:
    """Stores the run's progress, and ends it if its lock is lost."""
    saved: tuple[int, str] = (0, "")

    def keep_going(progress: Outcome) -> bool:
        nonlocal saved
        now = len(progress.steps), progress.progress or saved[1]
        if progress.result == "running" and now != saved:
            with contextlib.suppress(*DATABASE_AWAY), transaction() as db:
                runs.save(db, run, progress)
                saved = now
        return not held.lost

    return keep_going


@contextlib.contextmanager
def session(marquee: Marquee) -> Iterator[Session]:
    # No digit after the dash: Ansible tries paths as Python literals, and would warn.
    with tempfile.TemporaryDirectory(prefix=f"{FOLDER_PREFIX}{os.getpid()}-_") as name:
        try:
            yield Session(Path(name), marquee)
        finally:
            processes.close_ssh(Path(name))


# What a job takes to run playbooks. Tests give it one that answers from a script.
Runner = Callable[[Marquee], contextlib.AbstractContextManager[Session]]


def remove_abandoned_folders() -> None:
    """They hold secrets, and stay behind when a worker and its playbook die together."""
    for folder in Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}[0-9]*-*"):
        pid = folder.name.removeprefix(FOLDER_PREFIX).partition("-")[0]
        if pid.isdigit() and processes.is_gone(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)
