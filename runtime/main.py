"""The `genie` command inside the container."""

import json
import sys

from runtime.genie import commands, config

USAGE = """usage: genie exec COMMAND...   run it once the workspace is ready; `run` does not wait
       genie shell
       genie setup             run the Agent's setup script again
The control plane uses: serve, sshd, ssh-session, mcp, git-credential, login
On a Marquee: docker-proxy, gateway, gateway-journal"""


def main(arguments: list[str]) -> None:
    try:
        match arguments:
            case ["exec" | "run" as verb, *command] if command:
                is_for_a_script = verb == "exec" and not sys.stdin.isatty()
                commands.execute(config.load(), command, when_ready=is_for_a_script)
            case ["shell"]:
                commands.shell(config.load())
            case ["sshd"]:
                commands.sshd()
            case ["ssh-session"]:
                commands.ssh_session()
            case ["mcp", name]:
                commands.mcp_server(config.load(), name)
            case _:
                _with_asyncio(arguments)
    except config.ConfigError as error:
        sys.exit(str(error))


def _with_asyncio(arguments: list[str]) -> None:
    # Imported here so that `genie exec` does not pay for aiohttp.
    import asyncio

    from runtime.edge import docker_proxy
    from runtime.edge.gateway import command as gateway
    from runtime.genie import login, serve
    from runtime.genie.workspace import git, setup

    match arguments:
        case ["serve"]:
            asyncio.run(serve.serve(config.load()))
        case ["setup"] | ["setup", "--if-due"]:
            problems = asyncio.run(setup.run_now(config.load(), if_due=len(arguments) == 2))
            sys.exit(" ".join(problems) or None)
        case ["git-credential", action]:
            git.answer_credential_request(config.load(), action)
        case ["login", recipe]:
            asyncio.run(login.Login(json.loads(recipe)).run())
        case ["docker-proxy"]:
            asyncio.run(docker_proxy.serve())
        case ["gateway"]:
            asyncio.run(gateway.serve())
        case ["gateway-journal"]:
            gateway.print_journal()
        case _:
            sys.exit(USAGE)
