"""One event loop for each process, in a thread, so that plain code can call asynchronous code."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
# Each lookup of a name takes one, and a resolver that hangs must not hold up the others.
THREADS = 64


def run(step: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(step, _of(os.getpid())).result()


def _of(pid: int) -> asyncio.AbstractEventLoop:
    """Return the process's loop. A fork has its parent's, but not the thread that runs it."""
    if pid not in _LOOPS and _LOOPS.setdefault(pid, made := asyncio.new_event_loop()) is made:
        made.set_default_executor(ThreadPoolExecutor(THREADS))
        threading.Thread(target=made.run_forever, daemon=True).start()
    return _LOOPS[pid]


_LOOPS: dict[int, asyncio.AbstractEventLoop] = {}
