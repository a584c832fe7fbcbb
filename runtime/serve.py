"""Prepare the home, then run the server and the CLI until one of them cannot go on."""

from aiohttp import web

from runtime import cli_settings, links
from runtime.cli import Cli
from runtime.config import HOME, STAGED, WORKSPACE, Config
from runtime.server import Server


async def serve(config: Config) -> None:
    notices = _prepare_home(config)
    for notice in notices:
        print(notice, flush=True)
    cli = Cli(config)
    application = Server(config, cli, notices).application()
    # Cancelling the handler ends a headless turn whose caller has left.
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "0.0.0.0", 3000).start()
    await cli.keep_alive()


def _prepare_home(config: Config) -> list[str]:
    WORKSPACE.mkdir(exist_ok=True)
    notices = [
        *links.link_one(STAGED / "main.md", HOME / config.prompt_path),
        *links.link_all(STAGED / "skills", HOME / config.skills_path),
        *links.link_all(STAGED / "files", WORKSPACE),
    ]
    for name, wanted in config.settings.items():
        notices += cli_settings.merge(HOME / name, wanted)
    return notices
