"""The provider's CLI: kept alive in tmux, and run headless one turn at a time."""

import asyncio
import contextlib
import os
import signal
import time
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from runtime.config import WORKSPACE, Config

# A socket of its own, so that the agent's `tmux kill-server` ends only the agent's sessions.
TMUX = ("tmux", "-u", "-L", "genie", "-f", str(Path(__file__).with_name("tmux.conf")))
EARLY_EXIT_SECONDS = 15
MOST_EARLY_EXITS = 5
BUSY_AFTER_OUTPUT_SECONDS = 5


class CliError(Exception):
    pass


class Cli:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._turn = asyncio.Lock()

    async def keep_alive(self) -> None:
        """Restart the CLI whenever it ends. Raises when it will not stay up."""
        early_exits = 0
        while True:
            # With no conversation yet, resuming fails; a new one is then the right thing.
            fresh = early_exits % 2
            started = time.monotonic()
            await self._launch(self._config.new_command if fresh else self._config.resume_command)
            failed = await self._wait_for_exit()
            early = failed and time.monotonic() - started < EARLY_EXIT_SECONDS
            early_exits = early_exits + 1 if early else 0
            if early_exits >= MOST_EARLY_EXITS:
                screen = await self._tmux("capture-pane", "-p", "-S", "-20", "-t", "cli")
                raise CliError(f"The CLI keeps exiting. Its last output:\n{screen}")

    async def busy(self) -> bool:
        """A CLI at work animates its screen; one that waits for input does not."""
        last_output = await self._tmux("display", "-p", "-t", "cli", "#{window_activity}")
        drawing = time.time() - int(last_output or 0) < BUSY_AFTER_OUTPUT_SECONDS
        return drawing or self._turn.locked()

    async def ask(self, text: str) -> str:
        async with self._turn:
            turn = await asyncio.create_subprocess_exec(
                *self._config.headless_command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=WORKSPACE,
                env=self._config.cli_environment(),
                start_new_session=True,
            )
            try:
                output, errors = await turn.communicate(text.encode())
            except asyncio.CancelledError:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(turn.pid, signal.SIGTERM)
                raise
        if turn.returncode:
            raise CliError((output + errors).decode(errors="replace").strip())
        return output.decode(errors="replace").removesuffix("\n")

    async def _launch(self, command: list[str]) -> None:
        # Through env: tmux hands a one-word command to a shell, and a longer one straight to exec.
        launch = ("-c", str(WORKSPACE), "--", "env", *command)
        if await self._tmux("list-sessions"):
            await self._tmux("respawn-pane", "-k", "-t", "cli", *launch)
        else:
            await self._tmux("new-session", "-d", "-s", "cli", "-x", "120", "-y", "40", *launch)

    async def _wait_for_exit(self) -> bool:
        """Returns whether the CLI failed, as opposed to being quit by its user."""
        pid = await self._tmux("display", "-p", "-t", "cli", "#{pane_pid}")
        while pid and Path(f"/proc/{pid}").exists():
            await asyncio.sleep(0.2)
        return await self._tmux("display", "-p", "-t", "cli", "#{pane_dead_status}") != "0"

    async def _tmux(self, *arguments: str) -> str:
        tmux = await asyncio.create_subprocess_exec(
            *TMUX, *arguments, stdout=PIPE, stderr=DEVNULL, env=self._config.cli_environment()
        )
        output, _ = await tmux.communicate()
        return output.decode(errors="replace").strip()
