"""Keep the provider's CLI alive in tmux."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from runtime.genie import activity
from runtime.genie.config import Config
from runtime.genie.tmux import Tmux

EARLY_EXIT_SECONDS = 15
MOST_EARLY_EXITS = 5


T = TypeVar("T")


class CliError(Exception):
    pass


class Cli:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tmux = Tmux(config.cli_environment())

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

    async def activity(self) -> str:
        return await activity.of_the_terminal(self._config.signals, self._tmux)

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
