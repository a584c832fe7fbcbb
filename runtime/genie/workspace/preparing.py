"""What the clone and the setup script share: a log and a time limit."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from runtime.genie import config
from runtime.genie.workspace import lock

MINUTES = 20  # less than a deploy may take
TIMED_OUT = 124
TAIL_BYTES = 20_000


def log() -> Path:
    return config.RECORDS / "setup.log"


def begin_log() -> None:
    log().unlink(missing_ok=True)
    log().touch()


async def run(
    heading: str, command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]
) -> tuple[int, str]:
    """Run a step with its output in the log. Return its exit status and its last whole lines."""
    with log().open("ab+", buffering=0) as output:
        output.write(f"{heading}\n".encode())
        begun = output.tell()
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            env={**environment, lock.MARK: "1"},
            start_new_session=True,
        )
        try:
            status = await asyncio.wait_for(process.wait(), MINUTES * 60)
        except TimeoutError:
            os.killpg(process.pid, signal.SIGKILL)
            output.write(f"\nIt was ended after {MINUTES} minutes.\n".encode())
            status = TIMED_OUT
        start = max(begun, os.fstat(output.fileno()).st_size - TAIL_BYTES)
        said = os.pread(output.fileno(), TAIL_BYTES, start).decode(errors="replace")
    # A line that was cut may hold the end of a secret, which would not be recognised.
    return status, (said.partition("\n")[2] if start > begun else said).strip()


def last_words(output: str) -> str:
    return " ".join(" ".join(output.splitlines()[-5:]).split())[-300:]
