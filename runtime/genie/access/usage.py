"""What the container uses. It is read from /proc, which needs no process and no cgroup."""

import asyncio
import contextlib
import os
import re
import time
from pathlib import Path

from runtime.genie.config import DATA

SIZE_KEPT_SECONDS, SIZE_SECONDS = 60, 30


class Usage:
    def __init__(self) -> None:
        self._data_mb: int | None = None
        self._sizing: asyncio.Task[None] | None = None
        self._sized_at = -float(SIZE_KEPT_SECONDS)

    async def measure(self) -> dict[str, int | None]:
        if time.monotonic() - self._sized_at >= SIZE_KEPT_SECONDS:
            self._sized_at, self._sizing = time.monotonic(), asyncio.create_task(self._size())
        before, began = _cpu_seconds(), time.monotonic()
        await asyncio.sleep(1)
        share = max(_cpu_seconds() - before, 0) / (time.monotonic() - began)
        if self._sizing and self._data_mb is None:
            await asyncio.wait([self._sizing], timeout=2)
        memory_kb = sum(
            int(kb)
            for text in _of_each("smaps_rollup")
            for kb in re.findall(r"\nPss: *(\d+)", text)
        )
        return {
            "cpu_percent": round(100 * share),
            "memory_mb": memory_kb // 1024,
            "data_mb": self._data_mb,
        }

    async def _size(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # at the process limit, or out of time
            du = await asyncio.create_subprocess_exec(
                *("timeout", str(SIZE_SECONDS), "du", "-sxm", DATA),
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
            )
            self._data_mb = int((await du.communicate())[0].partition(b"\t")[0])


def _cpu_seconds() -> float:
    """Add up the time of every process, and of the children that it has waited for."""
    times = (text.rpartition(") ")[2].split()[11:15] for text in _of_each("stat"))
    return sum(int(ticks) for each in times for ticks in each) / os.sysconf("SC_CLK_TCK")


def _of_each(name: str) -> list[str]:
    texts = []
    for file in Path("/proc").glob(f"[0-9]*/{name}"):
        with contextlib.suppress(OSError):
            texts.append(file.read_text(errors="replace"))
    return texts
