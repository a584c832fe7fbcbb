"""Keep the provider's CLI alive in tmux."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from runtime.genie import activity
from runtime.genie.config import Config
from runtime.genie.notices import Notices
from runtime.genie.tmux import Tmux
from runtime.genie.workspace import directory

EARLY_EXIT_SECONDS = 15
MOST_EARLY_EXITS = 5
# The control plane knows this notice by its first sentence.
KEEPS_EXITING = "The CLI keeps exiting. The container's log says why, and a shell still opens."

T = TypeVar("T")


class Cli:
    def __init__(self, config: Config, notices: Notices) -> None:
        self._config, self._notices = config, notices
        self.tmux = Tmux(config.cli_environment())

    async def keep_alive(self, before_each_start: Callable[[], Awaitable[None]]) -> None:
        """Restart the CLI whenever it ends. If it will not stay up, say so and slow down."""
        early_exits = 0
        while True:
            await before_each_start()
            # With no conversation yet, resuming fails; a new one is then the right thing.
            fresh = early_exits % 2
            started = time.monotonic()
            await self.show(self._config.new_command if fresh else self._config.resume_command)
            loop = asyncio.get_running_loop()
            recovery = loop.call_later(EARLY_EXIT_SECONDS, self._notices.set, "cli")
            failed = await _once_it_can_fork(self._wait_for_exit)
            recovery.cancel()
            early = failed and time.monotonic() - started < EARLY_EXIT_SECONDS
            early_exits = early_exits + 1 if early else 0
            if early_exits == MOST_EARLY_EXITS:
                self._notices.set("cli", [KEEPS_EXITING])
                print(f"Its last output:\n{await _once_it_can_fork(self.tmux.screen)}", flush=True)
            if early_exits >= MOST_EARLY_EXITS:
                await asyncio.sleep(min(early_exits, 60))

    async def show(self, command: Sequence[str]) -> None:
        """Run this in the CLI's terminal, in place of what is there."""
        folder = directory.current(self._config)
        await _once_it_can_fork(functools.partial(self.tmux.launch, command, folder))

    async def activity(self) -> str:
        return await activity.of_the_terminal(self._config.signals, self.tmux)

    async def _wait_for_exit(self) -> bool:
        """Returns whether the CLI failed, as opposed to being quit by its user."""
        pid = await self.tmux.variable("pane_pid")
        while pid and Path(f"/proc/{pid}").exists():
            await asyncio.sleep(0.2)
        return await self.tmux.variable("pane_dead_status") != "0"


async def _once_it_can_fork(step: Callable[[], Awaitable[T]]) -> T:
    """Wait out the container's process limit, which is no reason for the server to end."""
    while True:
        try:
            return await step()
        except BlockingIOError:
            await asyncio.sleep(1)
