"""Prepare the home, then run the server and the CLI until one of them cannot go on."""

import asyncio

from aiohttp import web

from runtime.genie import cli_settings, credentials, git, staged_files
from runtime.genie.cli import Cli
from runtime.genie.config import HOME, RECORDS, STAGED, WORKSPACE, Config
from runtime.genie.mcp_relay import Relay
from runtime.genie.server import Server
from runtime.genie.tasks.desk import Desk


async def serve(config: Config) -> None:
    notices: list[str] = []

    def note(more: list[str]) -> None:
        notices.extend(more)
        for notice in more:
            print(notice, flush=True)

    async def clone() -> None:
        note(await git.clone_once(config))

    note(_prepare_home(config))
    cli, relay = Cli(config), Relay(config.mcp_servers)
    await relay.start()
    desk = Desk(config, lambda: [*relay.renewed_tokens(), *credentials.held_secrets(config)])
    application = Server(config, cli, relay, desk, notices).application()
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "0.0.0.0", 3000).start()
    await asyncio.gather(cli.keep_alive(), clone(), desk.keep_tidy())


def _prepare_home(config: Config) -> list[str]:
    WORKSPACE.mkdir(exist_ok=True)
    credentials.prepare(config)
    git.configure(config)
    return [
        *staged_files.link_one(STAGED / "main.md", HOME / config.prompt_path),
        *staged_files.link_all(STAGED / "skills", HOME / config.skills_path),
        *staged_files.link_all(STAGED / "files", WORKSPACE),
        *cli_settings.apply(HOME, config.settings, RECORDS / "settings.json"),
    ]
