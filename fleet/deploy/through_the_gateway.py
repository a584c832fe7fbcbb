"""What a Genie is told in place of the keys and addresses that its gateway holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from fleet.agents import git_urls, mcp_wiring
from fleet.agents.providers.entry import Access
from fleet.deploy.genie_file import GenieFile
from fleet.gateway import destinations, grant

Json = dict[str, Any]
Held = Mapping[str, Json]
PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
LOOPBACK = "127.0.0.1,localhost,::1"


def ports_and_token(genie: GenieFile) -> Json:
    proxy = {"proxyPort": grant.PROXY_PORT} if genie.allowed_hosts else {}
    return {"token": grant.token(genie), "port": grant.PORT, **proxy}


def access(genie: GenieFile, held: Held, direct: Access) -> Access:
    if "model" not in held:
        return direct
    # With the real path, so that each CLI adds to it what it would add to the real URL.
    real = urlsplit(held["model"]["url"])
    url = f"{grant.URL}/model{real.path.rstrip('/')}"
    return dataclasses.replace(direct, key=grant.token(genie), url=url)


def git(genie: GenieFile, held: Held) -> Json:
    if "git" not in held:
        return {}
    # Git compares them letter by letter, so the host is listed as it was typed too.
    typed = git_urls.site(genie.git_url)
    starts = {genie.git_origin, *([typed] if typed.lower() == genie.git_origin else [])}
    through = {f"{start}/": f"{grant.URL}/git/" for start in sorted(starts)}
    return {"origin": grant.URL, "token": grant.token(genie), "through": through}


def mcp_servers(genie: GenieFile, held: Held) -> dict[str, Json]:
    servers = mcp_wiring.servers(genie)
    for name in [each for each in servers if f"mcp:{each}" in held]:
        servers[name].pop("expires", None)
        servers[name] |= {
            "url": grant.URL + urlsplit(servers[name]["url"]).path,
            "headers": {"Authorization": f"Bearer {grant.token(genie)}", "X-Genie-Mcp": name},
        }
    return servers


def env(genie: GenieFile, held: Held) -> dict[str, str]:
    """Return the Agent's variables, less any that would lead past the gateway."""
    replaced = destinations.url_variables(genie) if "model" in held else []
    found = {name: value for name, value in genie.env.items() if name not in replaced}
    if genie.allowed_hosts:
        found |= dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{grant.PROXY_PORT}")
        return found | {"NODE_USE_ENV_PROXY": "1", "no_proxy": LOOPBACK, "NO_PROXY": LOOPBACK}
    if held and any(name.lower() in (*PROXY_VARIABLES, "all_proxy") for name in found):
        given = found.get("no_proxy") or found.get("NO_PROXY")
        if given != "*":
            found |= dict.fromkeys(
                ("no_proxy", "NO_PROXY"), ",".join(filter(None, [given, LOOPBACK]))
            )
    return found
