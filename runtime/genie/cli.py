"""The provider's CLI: kept alive in tmux, and run headless one turn at a time."""

import asyncio
import contextlib
import functools
import os
import re
import signal
import time
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from runtime.genie.config import WORKSPACE, Config
from runtime.genie.tmux import Tmux

EARLY_EXIT_SECONDS = 15
MOST_EARLY_EXITS = 5
BUSY_AFTER_OUTPUT_SECONDS = 5


T = TypeVar("T")


class CliError(Exception):
    pass


class Cli:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tmux = Tmux(config.cli_environment())
        self._turn = asyncio.Lock()

    async def keep_alive(self) -> None:
        """Restart the CLI whenever it ends. Raises when it will not stay up."""
        early_exits = 0
        while True:
            # With no conversation yet, resuming fails; a new one is then the right thing.
            fresh = early_exits % 2
            started = time.monotonic()
            command = self._config.new_command if fresh else self._config.resume_command
            await _once_it_can_fork(functools.partial(self._tmux.launch, command))
            failed = await _once_it_can_fork(self._wait_for_exit)
            early = failed and time.monotonic() - started < EARLY_EXIT_SECONDS
            early_exits = early_exits + 1 if early else 0
            if early_exits >= MOST_EARLY_EXITS:
                screen = await self._tmux.screen()
                raise CliError(f"The CLI keeps exiting. Its last output:\n{screen}")

    async def busy(self) -> bool:
        """Whether the CLI is at work. Its screen then changes, and it does not while it waits."""
        last_output = await self._tmux.variable("window_activity")
        drawing = time.time() - int(last_output or 0) < BUSY_AFTER_OUTPUT_SECONDS
        return drawing or self._turn.locked()

    async def ask(self, text: str) -> str:
        fork = self._config.fork
        async with self._turn:
            try:
                return await self._run_turn(self._config.headless_command, text)
            except CliError as error:
                # Some CLIs lock the conversation that the terminal has open. A copy of it will do.
                if not (held := fork and re.search(fork["when"], str(error))):
                    raise
            command = [held[1] if word == "{conversation}" else word for word in fork["command"]]
            return await self._run_turn(command, text)

    async def _run_turn(self, command: list[str], text: str) -> str:
        as_argument = self._config.text_as_argument
        turn = await asyncio.create_subprocess_exec(
            *command,
            *([text] if as_argument else []),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=WORKSPACE,
            env=self._config.cli_environment(),
            start_new_session=True,
        )
        try:
            output, errors = await turn.communicate(b"" if as_argument else text.encode())
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(turn.pid, signal.SIGTERM)
            raise
        if turn.returncode:
            raise CliError((output + errors).decode(errors="replace").strip())
        return output.decode(errors="replace").removesuffix("\n")

    async def _wait_for_exit(self) -> bool:
        """Returns whether the CLI failed, as opposed to being quit by its user."""
        pid = await self._tmux.variable("pane_pid")
        while pid and Path(f"/proc/{pid}").exists():
            await asyncio.sleep(0.2)
        return await self._tmux.variable("pane_dead_status") != "0"


async def _once_it_can_fork(step: Callable[[], Awaitable[T]]) -> T:
    """Wait out the container's process limit, which is no reason for the server to end."""
    while True:
        try:
            return await step()
        except BlockingIOError:
            await asyncio.sleep(1)
