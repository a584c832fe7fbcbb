"""The tmux server in which the CLI runs, and the page's shell beside it."""

import asyncio
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping, Sequence
from pathlib import Path

# A socket of its own, so that the agent's `tmux kill-server` ends only the agent's sessions.
TMUX = ("/usr/bin/tmux", "-u", "-L", "genie", "-f", str(Path(__file__).with_name("tmux.conf")))


class Tmux:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    async def launch(self, command: Sequence[str], folder: Path, columns: int = 120) -> None:
        # Through env: tmux hands a one-word command to a shell, and expands a # in a folder's name.
        launch = ("-c", "/", "--", "/usr/bin/env", f"--chdir={folder}", f"PWD={folder}", *command)
        if await self._has("cli"):
            await self.run("respawn-pane", "-k", "-t", "cli", *launch)
        else:
            await self.run(
                "new-session", "-d", "-s", "cli", "-x", str(columns), "-y", "40", *launch
            )

    async def open_shell(self) -> None:
        """Start the page's shell, unless it is there. It outlives a page, and ends with `exit`."""
        if not await self._has("shell"):
            await self.run(
                *("new-session", "-d", "-s", "shell", "--", "/usr/local/bin/genie", "shell", ";"),
                *("set", "-w", "-t", "shell:", "remain-on-exit", "off"),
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

    async def _has(self, session: str) -> bool:
        return session in (await self.run("list-sessions", "-F", "#{session_name}")).split()
