"""Which MCP servers a Genie gets, and how its CLI reaches them without holding their secrets."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from fleet.agents import mcp_variables
from fleet.agents.mcp_config import McpServer
from fleet.agents.providers.entry import McpLink
from fleet.deploy.genie_file import GenieFile
from fleet.settings import settings

DOCKER_HOST = "unix:///run/docker/docker.sock"  # where compose.yml.j2 mounts it
FIRST_RELAY_PORT = 39100


def github_names(installations: Sequence[int]) -> dict[str, int]:
    """Name one MCP server for each installation, since a token covers only one."""
    return {
        f"github-{each}" if index else "github": each for index, each in enumerate(installations)
    }


def servers(genie: GenieFile) -> dict[str, dict[str, Any]]:
    """List the Genie's MCP servers, in the form that the runtime reads."""
    # Spelled out, since Codex passes its environment on to no server.
    docker = McpServer(type="stdio", command="mcp-server-docker", env={"DOCKER_HOST": DOCKER_HOST})
    found = {"docker": docker.model_dump(mode="json")}
    for name, url, token in (
        ("fibe", settings().fibe_mcp_url, genie.platform_key),
        ("github", settings().github_mcp_url, genie.github_token),
        ("gitea", settings().gitea_mcp_url, genie.gitea_token),
    ):
        if url and token:
            found[name] = _remote(url, token)
    for name in github_names(genie.github_installations):
        token, expires = genie.minted_tokens.get(name, ("", 0))
        found[name] = _remote(settings().github_mcp_url, token) | {"expires": expires}
    for name, own in genie.mcp_servers.items():
        if not own.disabled:
            found[name] = mcp_variables.fill(own, genie.env)[0].model_dump(mode="json")
    return found


def with_relays(wired: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Give each remote server that has headers a port in the Genie, which adds them."""
    relayed = [name for name, server in wired.items() if server["url"] and server["headers"]]
    ports = {name: {"relayPort": port} for port, name in enumerate(relayed, FIRST_RELAY_PORT)}
    return {name: server | ports.get(name, {}) for name, server in wired.items()}


def links(wired: Mapping[str, Mapping[str, Any]]) -> dict[str, McpLink]:
    return {name: _link(name, server) for name, server in wired.items()}


def _link(name: str, server: Mapping[str, Any]) -> McpLink:
    if not server["url"]:
        return McpLink(command=("genie", "mcp", name))
    url = urlsplit(server["url"])
    if "relayPort" in server:
        url = url._replace(scheme="http", netloc=f"127.0.0.1:{server['relayPort']}")
    return McpLink(url=url.geturl(), transport=server["type"])


def _remote(url: str, token: str) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {token}"}
    return McpServer(type="http", url=url, headers=headers).model_dump(mode="json")
