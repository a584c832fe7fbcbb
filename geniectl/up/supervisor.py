"""Keep the control plane's parts running, and end them in the reverse order of their start."""

import contextlib
import gc
import logging
import multiprocessing
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import psutil

from plugin_utils import processes

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Work that is cut off is still owed in Postgres, so there is no need to wait long.
PATIENCE_SECONDS = 5
SERVER_PATIENCE_SECONDS = 30

Launch = Callable[[], psutil.Process]
log = logging.getLogger(__name__)


@dataclass
class _Part:
    name: str
    launch: Launch
    process: psutil.Process
    is_server: bool


class Supervisor:
    def __init__(self) -> None:
        self._parts: list[_Part] = []
        self._ending = False
        self._systemd = os.environ.pop("NOTIFY_SOCKET", "")  # or gunicorn would report too

    def __enter__(self) -> Self:
        for number in ENDING_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_ending", True))
        return self

    def add(self, name: str, launch: Launch, is_server: bool = False) -> psutil.Process:
        self._parts.append(_Part(name, launch, launch(), is_server))
        return self._parts[-1].process

    def run(self) -> None:
        if self._systemd:  # so that `systemctl start` returns once other commands work
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
                systemd.sendto(b"READY=1", re.sub("^@", "\0", self._systemd))
        while not self._ending:
            for part in self._parts:
                if has_ended(part.process):
                    log.warning("The %s ended. Starting it again.", part.name)
                    part.process = part.launch()
            time.sleep(0.5)

    def __exit__(self, *exception: object) -> None:
        clients = [part.process for part in self._parts if not part.is_server]
        _end(clients, signal.SIGTERM, PATIENCE_SECONDS)
        # To Postgres, SIGINT means "now, and cleanly"; SIGTERM would wait for every client.
        servers = [part.process for part in self._parts if part.is_server]
        _end(servers, signal.SIGINT, SERVER_PATIENCE_SECONDS)


def fork(name: str, run: Callable[[], None], *not_its_own: socket.socket) -> Launch:
    def child(supervisor_pid: int) -> None:
        for inherited in not_its_own:
            inherited.close()
        os.setsid()  # so that Ctrl-C reaches only the supervisor, which knows the order
        for number in ENDING_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        threading.Thread(target=_follow, args=[supervisor_pid], daemon=True).start()
        run()

    def launch() -> psutil.Process:
        context = multiprocessing.get_context("fork")
        process = context.Process(target=child, args=[os.getpid()], name=name)
        gc.freeze()  # or each collection would copy the pages that the parts share
        # Blocked across the fork, or the supervisor's handler could swallow the child's signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
        process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        return psutil.Process(process.pid)

    return launch


def has_ended(process: psutil.Process) -> bool:
    return bool(psutil.wait_procs([process], timeout=0)[0])


def _follow(supervisor_pid: int) -> None:
    while os.getppid() == supervisor_pid:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)


def _end(parts: list[psutil.Process], number: int, patience: float) -> None:
    for process in parts:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    for process in psutil.wait_procs(parts, patience)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            descendants = process.children(recursive=True)
            # Not the playbook: it sees its job gone, removes its secrets and ends by itself.
            processes.kill([process, *process.children()])
            psutil.wait_procs([process, *descendants], 2)
