"""The one module that runs Ansible."""

import contextlib
import json
import marshal
import os
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import ansible_runner

from fleet import assets
from fleet.access.redaction import Redactor
from fleet.deploy.failures import Failure, classify
from fleet.deploy.outcome import Outcome, Result
from fleet.marquees import ssh, ssh_pool
from fleet.marquees.ssh_pace import SshError
from fleet.settings import settings
from fleet.store import runs
from fleet.store.db import DATABASE_AWAY, transaction
from fleet.store.marquees import Marquee
from jobs.ansible import inventory, warm_client
from jobs.queue.lock import Lock
from jobs.rules import host_keys, ssh_access
from plugin_utils import processes

# Ansible gets these variables and no others, so no secret of the control plane reaches it.
PASSED_ON = (
    *("HOME", "PATH", "TMPDIR", "USER", "SSL_CERT_FILE", "DOCKER_HOST", "DOCKER_CONTEXT"),
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY",
)
SETTINGS_PASSED_ON = {
    *("base_image", "model_url", "mana_url", "fibe_mcp_url", "gitea_mcp_url", "github_mcp_url"),
    *("copy_seconds", "copy_stall_seconds", "repository_lock_seconds"),
    *("deploy_seconds", "dev_mode", "health_wait_seconds", "probe_seconds", "min_free_disk_mb"),
    *("max_text_bytes", "max_skills", "max_skill_bytes", "max_total_skill_bytes"),
    *("max_file_bytes", "max_files", "max_total_file_bytes"),
}
# The role enforces the attempt's limit on the host. This is for when Ansible itself hangs.
OVERTIME_SECONDS = 20
POLL_SECONDS = 0.25
LOG_BYTES = 100_000

# These try the login out for someone, so they wait for a fresh answer.
PATIENT = ("check", "provision")

Watcher = Callable[[Outcome], bool]


class Session:
    """A private folder, and a seat on the SSH connection to one Marquee."""

    def __init__(
        self, folder: Path, marquee: Marquee, connection: ssh_pool.Shared | None = None
    ) -> None:
        self.folder = folder
        self.log = ""
        self.redactor = Redactor()
        self.is_connected = False
        self._refusal = ""
        self._marquee = marquee
        self._ssh = connection
        self._host = inventory.host_variables(marquee)
        if connection:
            # With the keys, Ansible can log in again if the connection ends under it.
            socket = str(settings().ssh_dir / connection.name)
            self._host |= {
                "ansible_ssh_args": shlex.join(ssh_pool.KEEP_OPEN),
                "ansible_ssh_common_args": shlex.join(connection.account.options(folder)),
                # Ansible and ssh each expand a %.
                "ansible_control_path": inventory.unsafe(socket.replace("%", "%%%%")),
            }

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
        """Run a playbook. `keep_going` is shown its progress as it runs, and may cancel it."""
        deadline = time.monotonic() + (seconds or settings().deploy_seconds + OVERTIME_SECONDS)
        ended_as: Result | None = None
        (self.folder / "outcome.json").unlink(missing_ok=True)
        self.write("progress", "")
        self._connect(patient=playbook in PATIENT)
        with tempfile.TemporaryFile(dir=self.folder) as output, Path(os.devnull).open() as nothing:
            thread, runner = self._start(playbook, variables, nothing, output)
            try:
                while ended_as is None and _is_running(thread):
                    if time.monotonic() > deadline:
                        ended_as = "temporary"
                    elif not keep_going(self._progress()):
                        ended_as = "cancelled"
            finally:
                processes.kill_playbook(self.folder)
                while _is_running(thread):
                    processes.kill_playbook(self.folder)
            output.seek(0)
            log = output.read().decode(errors="replace")
        self.log = self.redactor.clean(log).strip()[-LOG_BYTES:]
        outcome = self._conclude(ended_as, runner.rc)
        host_keys.note(self._marquee, outcome, self._refusal)
        ssh_access.note(self._marquee, outcome)
        return outcome

    def _connect(self, patient: bool) -> None:
        """Open the connection, unless that has failed. The run begins anyway, for its gate."""
        if self._ssh and not self._refusal:
            try:
                self._ssh.open(patient=patient)
            except SshError as error:
                self._refusal = str(error) or "ssh failed."
            self.is_connected = not self._refusal
        self.write(processes.NO_CONNECTION, self._refusal)

    def _start(
        self, playbook: str, variables: Mapping[str, Any], stdin: IO[str], output: IO[bytes]
    ) -> tuple[threading.Thread, ansible_runner.Runner]:
        hosts = {"marquees": {"hosts": {ssh.HOST_ALIAS: self._host}}}
        command = [
            str(Path(sys.executable).with_name("ansible-playbook")),
            *("-i", self.write("inventory.json", json.dumps(hosts))),
            *("-e", "@" + self.write("variables.json", json.dumps(variables))),
            str(assets.PLAYBOOKS / f"{playbook}.yml"),
        ]
        warm_socket = settings().ansible_socket if settings().warm_ansible else os.devnull
        # The client gives Ansible this environment in place of the runner's, which turns host key
        # checks off and adds a callback that writes every task's result to disk.
        environment = self.write("environment", marshal.dumps(self._environment()))
        thread, runner = ansible_runner.run_command_async(
            sys.executable,
            ["-I", "-S", warm_client.__file__, str(warm_socket), environment, *command],
            runner_mode="subprocess",
            input_fd=stdin,
            output_fd=output,
            error_fd=output,
            private_data_dir=str(self.folder),
            host_cwd=str(self.folder),
            envvars=dict.fromkeys(os.environ, ""),  # or it would write our secrets to disk
            settings={"suppress_output_file": True},
            quiet=True,
        )
        return thread, runner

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


def _is_running(thread: threading.Thread) -> bool:
    """Wait a moment for the thread to end, and return whether it has not."""
    thread.join(POLL_SECONDS)
    return thread.is_alive()


def shared_environment(folder: Path) -> dict[str, str]:
    """Return the variables that Ansible reads as soon as it is imported."""
    return {
        **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "ANSIBLE_CONFIG": str(assets.ANSIBLE_CONFIG),
        "ANSIBLE_CALLBACKS_ENABLED": "genie_outcome,genie_leash",
        "ANSIBLE_HOME": str(folder / "ansible"),
        "ANSIBLE_NOCOLOR": "1",
        "PYTHONUNBUFFERED": "1",  # or a run that is killed would lose the end of its log
    }


def follow(run: runs.Run, held: Lock) -> Watcher:
    """Return a watcher that stores the run's progress, and ends it if its lock is lost."""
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
    seat = ssh_pool.shared(marquee.account) if marquee.address else contextlib.nullcontext()
    with ssh.private_folder() as folder, seat as connection:
        yield Session(folder, marquee, connection)


# What a job takes to run playbooks. Tests give it one that answers from a script.
Runner = Callable[[Marquee], contextlib.AbstractContextManager[Session]]


def remove_abandoned_folders() -> None:
    """Remove the folders of runs that died together with their worker. They hold secrets."""
    for folder in Path(tempfile.gettempdir()).glob(f"{ssh.FOLDER_PREFIX}[0-9]*-*"):
        pid = folder.name.removeprefix(ssh.FOLDER_PREFIX).partition("-")[0]
        if pid.isdigit() and processes.is_gone(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)
