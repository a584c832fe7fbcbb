"""End what a playbook run started. Ansible's workers each have a session of their own."""

import contextlib
import subprocess
from collections.abc import Iterable
from pathlib import Path

import psutil

CONTROL_SOCKET = "ssh"


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def kill_playbook(folder: Path) -> None:
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if any(str(folder) in word for word in child.cmdline()):
                child.suspend()  # or it could fork between the listing and the kill
                kill([*child.children(recursive=True), child])


def close_ssh(folder: Path) -> None:
    socket = folder / CONTROL_SOCKET
    if socket.exists():
        command = ["ssh", "-F", "none", "-S", str(socket), "-O", "exit", "marquee"]
        subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
