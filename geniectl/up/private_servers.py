"""A Postgres and a Redis of this installation's own, on Unix sockets under GENIE_HOME."""

import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
from redis import RedisError

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.store.db import DatabaseDownError, transaction
from geniectl.up.supervisor import Supervisor, has_ended
from jobs.queue import queues

LONGEST_SOCKET_PATH = 100


@contextlib.contextmanager
def home_to_ourselves() -> Iterator[None]:
    home = settings().home
    try:
        # Searchable, because Postgres does not run as root. What is in it has modes of its own.
        home.mkdir(mode=0o711, parents=True, exist_ok=True)
        lock = (home / "up.lock").open("w")
    except OSError as error:
        raise FleetError(f"Cannot use {home} as GENIE_HOME: {error.strerror}.") from None
    with lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # which forks do not inherit
        except OSError:
            raise FleetError(f"`geniectl up` is already running in {home}.") from None
        yield


def require_programs() -> None:
    if not settings().redis_url and not shutil.which("redis-server"):
        raise FleetError("Install redis-server, or set REDIS_URL.")
    if not settings().database_url:
        _postgres_programs(settings().postgres_dir / "data")


def start(supervisor: Supervisor) -> None:
    require_programs()
    if not settings().database_url:
        _start_postgres(supervisor)
    if not settings().redis_url:
        _start_redis(supervisor)


def _start_postgres(supervisor: Supervisor) -> None:
    folder = _folder(settings().postgres_dir)
    data = folder / "data"
    programs = _postgres_programs(data)
    prefix, user = _unprivileged(folder)
    if not data.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--username=genie", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        command = [*prefix, f"{programs}/initdb", *options, str(draft)]
        done = subprocess.run(command, capture_output=True, text=True, cwd="/", **user)
        if done.returncode:
            raise FleetError(f"initdb failed: {done.stderr.strip()}")
        draft.rename(data)
    command = [*prefix, f"{programs}/postgres", "-D", str(data), "-k", f'"{folder}"']
    _serve(supervisor, "Postgres", folder, [*command, "-h", "", "-p", "5432"], _ask_postgres, user)


def _start_redis(supervisor: Supervisor) -> None:
    socket = settings().redis_socket
    # Nothing is saved: Postgres is the truth.
    command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--save", ""]
    _serve(supervisor, "Redis", _folder(socket.parent), command, queues.connect().ping, {})


def _serve(
    supervisor: Supervisor,
    name: str,
    folder: Path,
    command: list[str],
    ask: Callable[[], object],
    user: dict[str, Any],
) -> None:
    def launch() -> psutil.Process:
        with (folder / "log").open("w") as log:
            process = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
                start_new_session=True,
                **user,
            )
        (folder / "pid").write_text(str(process.pid))
        return process

    _end_leftover(folder)
    process = supervisor.add(name, launch, is_server=True)
    while not has_ended(process):
        with contextlib.suppress(DatabaseDownError, RedisError):
            ask()
            return
        time.sleep(0.05)
    raise FleetError(f"{name} did not start:\n{(folder / 'log').read_text()[-2000:]}")


def _end_leftover(folder: Path) -> None:
    """End a server that outlived a killed `geniectl up`. Its folder proves that it is ours."""
    with contextlib.suppress(FileNotFoundError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "pid").read_text()))
        if Path(process.cwd()).is_relative_to(folder):
            process.send_signal(signal.SIGINT)
            process.wait(30)


def _ask_postgres() -> None:
    with transaction():
        pass


def _folder(path: Path) -> Path:
    if len(os.fsencode(path / ".s.PGSQL.5432")) > LONGEST_SOCKET_PATH:
        raise FleetError(f"{path} is too long a path for a Unix socket. Shorten GENIE_HOME.")
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def _postgres_programs(data: Path) -> Path:
    """Find Postgres.

    Data opens only with the major version that made it. New data gets the newest.
    """
    installed = {
        path.parts[-3]: path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")
    }
    version = max(installed, key=float, default="")
    with contextlib.suppress(FileNotFoundError):
        version = (data / "PG_VERSION").read_text().strip()
    if version in installed:
        return installed[version]
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    raise FleetError(f"Install {f'PostgreSQL {version}'.strip()}, or set DATABASE_URL.")


def _unprivileged(folder: Path) -> tuple[list[str], dict[str, Any]]:
    """Return a command prefix and Popen options that drop root, which Postgres refuses."""
    if os.geteuid():
        return [], {}
    accounts = {account.pw_name: account for account in pwd.getpwall()}
    account = accounts.get("postgres") or accounts["nobody"]
    uid, gid = account.pw_uid, account.pw_gid
    if all(parent.stat().st_mode & 0o001 for parent in folder.parents):
        prefix, user, owner = [], {"user": uid, "group": gid, "extra_groups": []}, uid
    else:
        # Below a folder that only root may enter, it runs as root without root's capabilities.
        prefix, user, owner = ["unshare", f"--map-user={uid}", f"--map-group={gid}"], {}, 0
    if folder.stat().st_uid != owner:
        subprocess.run(["chown", "-R", str(owner), folder], check=True)
    return prefix, user
