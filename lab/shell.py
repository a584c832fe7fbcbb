"""Run the lab's commands: quiet when they work, with all their output when they do not."""

import contextlib
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class LabError(Exception):
    pass


def run(*argv: str | Path, **options: Any) -> str:
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    if done.returncode:
        command = " ".join(map(str, argv))
        raise LabError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def succeeds(*argv: str | Path, **options: Any) -> bool:
    try:
        run(*argv, **options)
    except (LabError, FileNotFoundError, subprocess.TimeoutExpired):
        return False
    return True


@contextlib.contextmanager
def background(*argv: str | Path, **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """It ends with the block, or with this process."""
    with subprocess.Popen(["setpriv", "--pdeathsig=TERM", *argv], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_for(check: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """Call the check until it gives something. One that takes long is called less often."""
    deadline = (began := time.monotonic()) + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {seconds:g} s for {what}.")
        time.sleep(min(1, max(0.1, 3 * (time.monotonic() - began))))
        began = time.monotonic()
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def progress(doing: str) -> Iterator[None]:
    started = time.monotonic()
    finished = threading.Event()

    def report() -> None:
        while not finished.wait(15):
            print(f"    {doing}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)

    print(f"==> {doing}", file=sys.stderr, flush=True)
    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


@contextlib.contextmanager
def until_interrupted() -> Iterator[Callable[[], None]]:
    """Yields a wait that Ctrl-C or SIGTERM ends. A second signal cannot cut the clean-up short."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    def wait() -> None:
        while True:
            time.sleep(3600)

    for number in numbers:
        signal.signal(number, interrupt)
    with contextlib.suppress(KeyboardInterrupt):
        yield wait
