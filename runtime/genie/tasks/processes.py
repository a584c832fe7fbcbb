"""Run programs for a turn: with bounded output, and so that all they start can be ended."""

import asyncio
import contextlib
import os
import signal
import uuid
from asyncio.subprocess import PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runtime.genie.tasks.records import TaskError

# Every descendant inherits it, also one that leaves its process group.
MARK = "GENIE_PROCESS_TREE"
TAIL_BYTES = 8000


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str  # their last lines
    is_cut: bool


@contextlib.asynccontextmanager
async def started(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    errors: int = PIPE,
    leave_children: bool = False,
) -> AsyncIterator[Process]:
    """Start a program, and end it and its descendants with the block.

    With `leave_children`, those of a program that has ended by itself run on.
    """
    mark = uuid.uuid4().hex
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=errors,
            cwd=folder,
            env={**environment, MARK: mark},
            start_new_session=True,
        )
    except OSError as error:
        raise TaskError(f"{command[0]} cannot be started: {error}") from None
    try:
        yield process
    finally:
        if process.returncode is None or not leave_children:
            _kill(process.pid, mark)


async def run(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    typed: str = "",
    most_bytes: int = 1_000_000,
    most_error_bytes: int = TAIL_BYTES,
) -> Finished:
    """Run a program to its end. Output beyond the limit is dropped, from a line's end on."""
    async with started(command, folder, environment, leave_children=True) as process:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(typed.encode(errors="replace"))
        process.stdin.close()
        output, errors = await asyncio.gather(
            _head(process.stdout, most_bytes + 1), tail(process.stderr, most_error_bytes)
        )
        status = await process.wait()
    if is_cut := len(output) > most_bytes:
        output = output[: max(output.rfind(b"\n"), output.rfind(b"\0")) + 1]
    return Finished(status, output.decode(errors="replace"), errors, is_cut)


async def run_shell(script: str, folder: Path, environment: Mapping[str, str]) -> tuple[int, str]:
    """Run a user's command, and return its exit status and its last lines."""
    async with started(["bash", "-c", script], folder, environment, STDOUT) as process:
        assert process.stdin and process.stdout
        process.stdin.close()
        last_lines = asyncio.create_task(tail(process.stdout))
        # Not process.wait(), which also waits for whatever it has left running with its output.
        while process.returncode is None:
            await asyncio.sleep(0.05)
    return process.returncode, await last_lines


async def tail(stream: asyncio.StreamReader, most: int = TAIL_BYTES) -> str:
    """Read to the end, and keep the last whole lines. A part of one could be part of a secret."""
    kept = bytearray()
    while chunk := await stream.read(65536):
        kept += chunk
        del kept[:-most]
    if len(kept) == most:
        kept = kept.partition(b"\n")[2]
    return kept.decode(errors="replace").strip()


async def _head(stream: asyncio.StreamReader, most: int) -> bytes:
    kept = bytearray()
    while chunk := await stream.read(65536):
        kept += chunk[: most - len(kept)]
    return bytes(kept)


def _kill(group: int, mark: str) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"{MARK}={mark}".encode() in environment.read_bytes():
                os.kill(int(environment.parent.name), signal.SIGKILL)
