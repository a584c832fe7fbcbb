"""`genie login`: run the provider's own login, report on it, and end."""

import asyncio
import contextlib
import hashlib
import hmac
import json
import os
import re
from typing import Any

from aiohttp import web

from runtime.genie import cli_settings
from runtime.genie.config import HOME, PORT, WORKSPACE
from runtime.genie.tmux import Tmux

# Wide enough that no CLI wraps its URL.
COLUMNS = 2000
URL = re.compile(r"https://\S*(?:auth|device|login)\S*", re.IGNORECASE)
DEVICE_CODE = re.compile(r"(?<!\S)[A-Z0-9]{4,5}-[A-Z0-9]{4,5}(?!\S)")


class Login:
    def __init__(self, recipe: dict[str, Any]) -> None:
        self._recipe = recipe
        self._tmux = Tmux({**os.environ, **recipe["env"]})
        self._menu = recipe.get("menu", "")
        self._codes: list[str] = []
        self._asked_with = ("", 0)
        self._over = asyncio.Event()

    async def run(self) -> None:
        for name, wanted in self._recipe["settings"].items():
            cli_settings.merge(HOME / name, wanted)
        await self._tmux.launch(self._recipe["command"], WORKSPACE, COLUMNS)
        application = web.Application()
        application.add_routes([web.route("*", "/api/login", self._handle)])
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "0.0.0.0", PORT).start()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._over.wait(), self._recipe["seconds"])
        await runner.cleanup()

    async def _handle(self, request: web.Request) -> web.Response:
        password = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = hashlib.sha256(password.encode(errors="replace")).hexdigest()
        if not hmac.compare_digest(given, self._recipe["password_hash"]):
            raise web.HTTPUnauthorized
        if request.method == "DELETE":
            self._over.set()
        elif request.method == "POST":
            self._codes.append("".join(filter(str.isprintable, (await request.json())["code"])))
            self._asked_with = self._question(await self._tmux.screen())
            await self._tmux.type_line(self._codes[-1])
        return web.json_response(await self._progress())

    def _question(self, screen: str) -> tuple[str, int]:
        """Return the newest URL, and how often a code has been asked for."""
        prompt = self._recipe["code_prompt"]
        return ["", *URL.findall(screen)][-1], len(re.findall(prompt, screen)) if prompt else 0

    async def _progress(self) -> dict[str, Any]:
        ended = await self._tmux.variable("pane_dead") != "0"  # before the file, which it writes
        with contextlib.suppress(OSError, ValueError):
            if json.loads(file := (HOME / self._recipe["path"]).read_text()):
                return {"state": "done", "file": file}
        screen = await self._tmux.screen()
        url, prompts = self._question(screen)
        if self._menu and re.search(self._menu, screen):
            self._menu = ""
            await self._tmux.type_line("")
        state, detail = "waiting", "That code was not accepted." if self._codes else ""
        if ended:
            state, detail = "failed", f"The login failed: {self._last_words(screen)}"
        elif self._codes and (not prompts or (url, prompts) == self._asked_with):
            state, detail = "checking", ""
        elif not url:
            state = "starting"
        return {
            "state": state,
            "url": url,
            "device_code": ["", *DEVICE_CODE.findall(screen)][-1],
            "wants_code": state == "waiting" and prompts > 0,
            "detail": detail,
        }

    def _last_words(self, screen: str) -> str:
        lines = [line.strip() for line in screen.splitlines() if "Pane is dead" not in line]
        said = "".join([line for line in lines if line][-1:])
        for code in filter(None, self._codes):
            said = said.replace(code, "")
        return said[-300:]
