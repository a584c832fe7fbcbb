"""This machine's SSH connections to the Marquees. Every run on a Marquee shares one.

A connection is an OpenSSH master. Its socket is named after the whole account, both keys included,
so no run uses a login that was made with other keys than its own.
"""

import contextlib
import itertools
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fleet.marquees import remote_shell, ssh, ssh_pace
from fleet.marquees.ssh import Account
from fleet.marquees.ssh_pace import SshError
from fleet.settings import settings

# sshd allows ten sessions on a connection. Further runs at once get a second one.
RUNS_AT_ONCE = 8
LONGEST_SECONDS = 3600
# Without keepalives a frozen session would hang until the attempt's limit.
KEEP_OPEN = (
    *("-oControlMaster=auto", "-oControlPersist=15m"),
    *("-oServerAliveInterval=5", "-oServerAliveCountMax=3"),
)
NO_NEW_CONNECTION = ("-F", "none", "-oProxyCommand=false")
# What a login depends on, on the host. A connection outlives a change of it, so each run compares.
TERMS = """echo "terms $({ id -Gn "$(id -un)"; cat /etc/ssh/ssh_host_*.pub /etc/ssh/sshd_config \
/etc/ssh/sshd_config.d/* ~/.ssh/authorized_keys*; } 2>/dev/null | cksum)" """


@dataclass(frozen=True)
class Shared:
    """One run's use of a connection. ssh runs in its folder, since a socket's path is short."""

    account: Account
    name: str

    def open(self, seconds: float = ssh.CONNECT_SECONDS, patient: bool = False) -> None:
        """Make sure that the connection is open, and that its login would still be let in.

        A host that was tried too often is not tried again yet. The last failure is raised, unless
        the caller is `patient` and waits for a fresh answer.
        """
        asked, account = time.time(), self.account
        if self._is_sound(seconds):
            return
        patience = 2 * seconds + (settings().ssh_pace_seconds if patient else 0)
        with ssh_pace.turn(account.address, account.port, patience) as tries:
            if self._opened_at() >= asked:
                return
            _close(self.name)
            failure = tries.failure_of(account.id, since=0 if tries.wait else asked)
            if not patient and (failure or tries.wait > seconds):
                raise SshError(failure or f"{account.address} has had several logins just now.")
            time.sleep(tries.wait)
            try:
                self._log_in(seconds)
            except SshError as error:
                tries.add(account.id, str(error))
                raise
            tries.add(account.id)

    def command(self, script: str, terminal: bool = False) -> list[str]:
        """Return the command that runs the script there, from ssh_pace.folder()."""
        return [
            *("ssh", *NO_NEW_CONNECTION, "-S", self.name, "-t" if terminal else "-T"),
            *("-oLogLevel=ERROR", ssh.HOST_ALIAS, remote_shell.command(script, not terminal)),
        ]

    def run(self, script: str, seconds: float, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return ssh.run(self.command(script), seconds, stdin)

    def _is_sound(self, seconds: float) -> bool:
        if time.time() - self._opened_at() > LONGEST_SECONDS:
            return False
        try:
            done = self.run(TERMS, seconds)
            terms = (ssh_pace.folder() / f"{self.name}.terms").read_text()
        except subprocess.TimeoutExpired:
            raise SshError(f"{self.account.address} did not answer in {seconds:g} s.") from None
        except FileNotFoundError:
            return False
        return done.returncode != ssh.FAILED and _terms_in(done.stdout) == terms

    def _opened_at(self) -> float:
        try:
            return (ssh_pace.folder() / f"{self.name}.terms").stat().st_mtime
        except FileNotFoundError:
            return 0

    def _log_in(self, seconds: float) -> None:
        with ssh.private_folder() as folder:
            options = [*self.account.options(folder, seconds), *KEEP_OPEN, "-S", self.name]
            done = ssh.log_in(self.account, options, TERMS, seconds)
        if done.returncode == ssh.FAILED:
            raise SshError(done.stderr.strip())
        draft = ssh_pace.folder() / f"{self.name}.draft"
        draft.write_text(_terms_in(done.stdout))
        draft.replace(draft.with_suffix(".terms"))


@contextlib.contextmanager
def shared(account: Account) -> Iterator[Shared]:
    """Take a seat on the account's connection, which need not be open yet."""
    for seat in itertools.count():
        with (ssh_pace.folder() / f"{account.id}.seat{seat}").open("w") as file:
            if ssh_pace.took_lock(file.fileno()):
                yield Shared(account, f"{account.id}-{seat // RUNS_AT_ONCE}")
                return


def answers(account: Account) -> bool:
    """Whether sshd answers soon. One that refuses a key does."""
    try:
        with shared(account) as connection:
            connection.open(2 * settings().probe_seconds)
    except SshError as error:
        return bool(re.search(r"Permission denied|Host key verification failed", str(error)))
    return True


def names() -> set[str]:
    """List this machine's connections. Some may have ended by themselves."""
    return {path.stem for path in settings().ssh_dir.glob("*") if path.suffix in ("", ".terms")}


def close_all() -> None:
    for name in names():
        _close(name)


def close_all_but(accounts: Iterable[Account]) -> None:
    """Close the other accounts' connections, as soon as no run has a seat on them."""
    kept = tuple(account.id for account in accounts)
    for name in names():
        if not name.startswith(kept) and not _has_a_run(name.partition("-")[0]):
            _close(name)


def _has_a_run(account_id: str) -> bool:
    for seat in settings().ssh_dir.glob(f"{account_id}.seat*"):
        with seat.open() as file:
            if not ssh_pace.took_lock(file.fileno()):
                return True
    return False


def _close(name: str) -> None:
    """Let no further command use it. It ends when those that it carries have."""
    folder = ssh_pace.folder()
    (folder / f"{name}.terms").unlink(missing_ok=True)
    if (folder / name).exists():
        with contextlib.suppress(subprocess.TimeoutExpired):
            ssh.run(["ssh", "-F", "none", "-S", name, "-O", "stop", ssh.HOST_ALIAS], 2)
        (folder / name).unlink(missing_ok=True)


def _terms_in(output: str) -> str:
    return "".join(re.findall(r"^terms .*", output, re.MULTILINE))
