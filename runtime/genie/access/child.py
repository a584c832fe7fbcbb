"""A process that someone outside talks to, on a terminal or on pipes."""

import asyncio
import contextlib
import os
import signal
import termios
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

CHUNK_BYTES = 256 * 1024
QUIET_SECONDS = 0.5


@dataclass(frozen=True)
class Child:
    process: Process
    input: asyncio.StreamWriter
    outputs: list[asyncio.StreamReader]  # standard output, and without a terminal standard error
    terminal: int | None

    async def write(self, data: bytes) -> None:
        """Wait until it has taken the data. What it no longer wants is dropped."""
        if not self.input.is_closing():
            self.input.write(data)
            with contextlib.suppress(OSError):
                await self.input.drain()

    def resize(self, size: Mapping[str, int]) -> None:
        if self.terminal is not None:
            termios.tcsetwinsize(self.terminal, (size["rows"], size["cols"]))

    async def read(self, output: asyncio.StreamReader) -> bytes:
        """Return nothing once it has ended, also if what it left running holds the pipe open."""
        while True:
            has_ended = self.process.returncode is not None
            try:
                return await asyncio.wait_for(output.read(CHUNK_BYTES), QUIET_SECONDS)
            except TimeoutError:
                if has_ended:
                    return b""
            except OSError:  # a terminal reports its end as EIO
                return b""


@contextlib.asynccontextmanager
async def started(
    command: Sequence[str], environment: Mapping[str, str], size: Mapping[str, int] | None
) -> AsyncIterator[Child]:
    """Start it, with a size on a terminal. If it outlives the block, it is hung up on."""
    with contextlib.ExitStack() as stack:
        if size:
            terminal, other_end = os.openpty()
            stack.callback(os.close, terminal)
            termios.tcsetwinsize(terminal, (size["rows"], size["cols"]))
            ours, theirs = [os.dup(terminal), os.dup(terminal)], [other_end] * 3
        else:
            terminal, (into, out, errors) = None, (os.pipe() for _ in range(3))
            ours, theirs = [into[1], out[0], errors[0]], [into[0], out[1], errors[1]]
        writer = await _writer(ours[0], stack)
        readers = [await _reader(each, stack) for each in ours[1:]]
        try:
            process = await asyncio.create_subprocess_exec(
                *("/usr/bin/setsid", *(["--ctty"] if size else []), *command),
                stdin=theirs[0],
                stdout=theirs[1],
                stderr=theirs[2],
                env=environment,
            )
        finally:
            for each in set(theirs):
                os.close(each)
        stack.callback(_hang_up, process)
        yield Child(process, writer, readers, terminal)


def _hang_up(process: Process) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGHUP)


async def _reader(descriptor: int, stack: contextlib.ExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(CHUNK_BYTES)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(descriptor, "rb", 0)
    )
    stack.callback(transport.close)
    return reader


async def _writer(descriptor: int, stack: contextlib.ExitStack) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(descriptor, "wb", 0)
    )

    def drop_what_is_unsent() -> None:
        if not transport.is_closing() or transport.get_write_buffer_size():
            transport.abort()

    stack.callback(drop_what_is_unsent)
    return asyncio.StreamWriter(transport, protocol, None, loop)
