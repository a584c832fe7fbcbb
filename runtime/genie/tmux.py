"""The tmux session in which the CLI runs."""

import asyncio
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping, Sequence
from pathlib import Path

from runtime.genie.config import WORKSPACE

# A socket of its own, so that the agent's `tmux kill-server` ends only the agent's sessions.
TMUX = ("tmux", "-u", "-L", "genie", "-f", str(Path(__file__).with_name("tmux.conf")))


class Tmux:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    async def launch(self, command: Sequence[str], columns: int = 120) -> None:
        # Through env: tmux hands a one-word command to a shell, and a longer one straight to exec.
        launch = ("-c", str(WORKSPACE), "--", "env", *command)
        if await self.run("list-sessions"):
            await self.run("respawn-pane", "-k", "-t", "cli", *launch)
        else:
            await self.run(
                "new-session", "-d", "-s", "cli", "-x", str(columns), "-y", "40", *launch
            )

    async def variable(self, name: str) -> str:
        return await self.run("display", "-p", "-t", "cli", f"#{{{name}}}")

    async def screen(self) -> str:
        return await self.run("capture-pane", "-p", "-J", "-S", "-40", "-t", "cli")

    async def type_line(self, text: str) -> None:
        # Through a buffer, so that the text is in no process's arguments.
        await self.run("load-buffer", "-", typed=text + "\n")
        await self.run("paste-buffer", "-d", "-t", "cli")

    async def run(self, *arguments: str, typed: str = "") -> str:
        tmux = await asyncio.create_subprocess_exec(
            *TMUX, *arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=self._environment
        )
        output, _ = await tmux.communicate(typed.encode())
        return output.decode(errors="replace").strip()
