"""End what a playbook run started. Ansible's workers each have a session of their own."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

CONTROL_SOCKET = "ssh"
CONNECTING = "connecting"
HEAD_START_SECONDS = 0.8


def await_connection(folder: Path) -> None:
    """Wait briefly for the SSH connection that the job has begun to open."""
    with contextlib.suppress(FileNotFoundError):
        deadline = (folder / CONNECTING).stat().st_mtime + HEAD_START_SECONDS
        while time.time() < deadline and not (folder / CONTROL_SOCKET).exists():
            time.sleep(0.005)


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
    close_ssh(folder)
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


def close_ssh(folder: Path) -> None:
    socket = folder / CONTROL_SOCKET
    if socket.exists():
        command = ["ssh", "-F", "none", "-S", str(socket), "-O", "exit", "marquee"]
        subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
