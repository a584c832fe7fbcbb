"""Run the server at once, and the CLI as soon as the workspace is ready for it."""

import asyncio

from aiohttp import web

from runtime.genie import credentials
from runtime.genie.cli import Cli
from runtime.genie.config import PORT, Config
from runtime.genie.notices import Notices
from runtime.genie.outbound import gateway
from runtime.genie.outbound.mcp_relay import Relay
from runtime.genie.server import Server
from runtime.genie.tasks.desk import Desk
from runtime.genie.workspace.keeper import Keeper


async def serve(config: Config) -> None:
    notices = Notices()
    keeper = Keeper(config, notices)
    keeper.open()
    cli, relay = Cli(config, notices), Relay(config.mcp_servers, config.proxy)
    await gateway.start(config)
    await relay.start()
    desk = Desk(
        config, lambda: [*relay.renewed_tokens(), *credentials.held_secrets(config)], keeper.ready
    )
    application = Server(config, cli, relay, desk, notices, keeper.is_prepared).application()
    # A preview's requests are passed on as they came.
    runner = web.AppRunner(application, access_log=None, auto_decompress=False)
    await runner.setup()
    await web.TCPSite(runner, "0.0.0.0", PORT).start()
    await asyncio.gather(
        keeper.prepare(cli.show),
        keeper.keep_linked(desk.folders_in_use),
        cli.keep_alive(keeper.ready),
        desk.keep_tidy(),
    )
