"""The runtime's own routes for tasks, in this process and on loopback, with a fake agent."""

import asyncio
import contextlib
import dataclasses
import os
import sys
import threading
import time
from pathlib import Path

from aiohttp import web

from fleet.deploy import genie_file, runtime_config
from fleet.genies.probes import Endpoint
from fleet.store import overview, tasks, turns
from jobs.collector import chores, following, rounds
from lab.services import github
from lab.shell import LabError
from runtime.genie import config
from runtime.genie.tasks.desk import Desk
from runtime.genie.tasks.routes import Routes
from tests.support.records import do

AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("fake_agent.py"))]
HELPER = f"!f() {{ echo username=u; echo password={github.TOKEN}; }}; f"


class LocalGenie:
    """It plays every Genie of the test, from one folder and with the first chat's settings."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.port, self.headless = folder, 0, ["cat"]
        for name in ("STAGED", "WORKSPACE", "TASKS", "RECORDS"):
            monkeypatch.setattr(config, name, folder / name.lower())
            (folder / name.lower()).mkdir()
        (folder / "sessions").mkdir()
        monkeypatch.setattr(overview.Genie, "endpoint", property(lambda _: self.endpoint))
        monkeypatch.setattr("fleet.tasks.client.WAIT_SECONDS", 0.2)
        monkeypatch.setattr(following, "RETRY_SECONDS", 0)
        monkeypatch.setattr(chores, "RETRY_SECONDS", 0)
        self._loop = None

    @property
    def endpoint(self):
        return Endpoint(f"http://127.0.0.1:{self.port or 9}")

    def start(self, chat):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self.call(self._serve(self._settings(do(overview.get, chat.id))))
        return self

    def kill(self):
        """End it as `docker rm -f` would: no turn gets to record its end."""
        if self._loop:
            self.call(self._end())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop, self.port = None, 0

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def work_folder(self, task):
        return config.TASKS / task.id.hex[:12]

    def collect(self):
        """Do once what the collector does all the time."""
        rounds.tend_the_queue()
        for turn_id in do(turns.to_collect):
            chat_id = do(tasks.get, do(turns.get, turn_id).task_id).chat_id
            link = do(chores.link_to, do(overview.get, chat_id))
            with contextlib.closing(link):
                following.step(turn_id, chat_id, link)
        for task_id in do(tasks.with_due_chores):
            chores.carry_out(task_id)

    def until(self, task, *states):
        """Collect until the task is in one of these states, with nothing left to fetch or to do."""
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            self.collect()
            now = do(tasks.get, task.id)
            is_whole = now.is_open or do(turns.last, task.id).stage == "collected"
            if now.state in states and is_whole and not now.chore:
                return now
            if not now.is_open and is_whole and not now.chore:
                break
        raise LabError(f"It is {now.state}, and not {states}: {now.detail}")

    def _settings(self, genie):
        fields = genie.agent.config().model_dump() | {"id": genie.agent.id, "slot": 0}
        file = genie_file.validate(fields | {"password": genie.chat.password}, self.folder, "")
        path = self.folder / "fibe.yml"
        path.write_text(runtime_config.render(file, genie.target, behind_the_gateway=False))
        git = {"user.name": "Genie", "user.email": "genie@lab.test", "credential.helper": HELPER}
        environment = {"GIT_CONFIG_COUNT": str(len(git)), "GIT_CONFIG_GLOBAL": os.devnull}
        for number, (key, value) in enumerate(git.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        loaded = config.load(path)
        return dataclasses.replace(
            loaded,
            tool_env=loaded.tool_env | environment | {"no_proxy": "*"},
            headless_command=self.headless,
            report={},
            acp={
                "command": AGENT,
                "env": {"FAKE_SESSIONS": str(self.folder / "sessions")},
                **dict.fromkeys(("asking", "unattended"), "careful"),
            },
        )

    async def _serve(self, settings):
        self.desk = Desk(settings, list, lambda: asyncio.sleep(0))
        application = web.Application(client_max_size=2**24)
        application.add_routes(Routes(self.desk).table())
        self._runner = web.AppRunner(application, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]

    async def _end(self):
        await self._runner.cleanup()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for each in others:
                each.cancel()
            await asyncio.wait(others, timeout=0.05)
        await asyncio.sleep(0.02)  # for the ends of its processes to be noticed
