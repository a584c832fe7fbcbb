"""End what a playbook run started. Ansible's workers each have a session of their own."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import psutil

# In a job's folder: why it got no SSH connection for the run, or nothing.
NO_CONNECTION = "no-connection"


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def is_gone(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def clear_away(folder: Path) -> None:
    """End a run whose worker has died, and remove its folder, which holds secrets."""
    kill(psutil.Process().children(recursive=True))
    shutil.rmtree(folder, ignore_errors=True)


def register(folder: Path) -> None:
    """Record this process for its worker. The start time tells it from a later one."""
    (folder / "process").write_text(f"{os.getpid()} {psutil.Process().create_time()}")


def kill_playbook(folder: Path) -> None:
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(f"{folder}/variables" in word for word in child.cmdline()):
                _kill_tree(child)
    with contextlib.suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
        pid, born = (folder / "process").read_text().split()
        if str((warm := psutil.Process(int(pid))).create_time()) == born:
            _kill_tree(warm)


def _kill_tree(top: psutil.Process) -> None:
    for process in (top, *top.children()):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()  # or it could fork between the listing and the kill
    kill([*top.children(recursive=True), top])
