"""A Genie's grant: what its gateway holds for it, and what it may use."""

import hmac
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

from fleet.agents import mcp_wiring
from fleet.deploy.failures import Cause, StepError
from fleet.deploy.genie_file import GenieFile
from fleet.gateway import allow_lists, destinations, networks
from fleet.genies.client import UPDATE_THE_IMAGE
from fleet.genies.target import BY_HAND, Target

Json = dict[str, Any]
# In the Genie, below the MCP relays and a CLI's status.
PORT, PROXY_PORT = 39098, 39097
URL = f"http://127.0.0.1:{PORT}"
KEYS_ARE_INSIDE = "Its keys are inside the Genie, and its spend is not counted."


class Found(StrEnum):
    """What a deploy finds on the Marquee."""

    GATEWAY = "gateway"
    NO_GATEWAY = "no-gateway"
    OLD_IMAGE = "old-image"


OBSTACLES = {
    Found.NO_GATEWAY: "The Marquee has no gateway. It gets one with a current runtime image.",
    Found.OLD_IMAGE: f"Its image is from before the gateway. {UPDATE_THE_IMAGE}",
}


def is_behind_the_gateway(genie: GenieFile, found: Found) -> bool:
    """Decide whether a gateway serves the Genie. Refuse limits that nothing would enforce."""
    has_budget = genie.budget_usd or genie.task_budget_usd
    if has_budget and (why := destinations.why_no_budget(genie)):
        raise StepError(Cause.BAD_INPUT, why)
    if found != Found.GATEWAY and (has_budget or genie.allowed_hosts):
        message = f"A budget or an allow-list needs the gateway. {OBSTACLES[found]}"
        raise StepError(Cause.BAD_INPUT, message)
    # Or anyone who may choose the image could have the keys handed to one of their own.
    is_withheld = found == Found.OLD_IMAGE and genie.has_own_image and not genie.image_may_hold_keys
    return (found == Found.GATEWAY or is_withheld) and bool(genie.allowed_hosts or routes(genie))


def token(genie: GenieFile) -> str:
    """Make what the Genie shows in place of its keys. It is of no use on another's socket."""
    return "genie-" + hmac.new(genie.password.encode(), b"gateway", "sha256").hexdigest()[:40]


def routes(genie: GenieFile) -> dict[str, Json]:
    """List each address for which the gateway adds a secret, with that secret."""
    found: dict[str, Json] = {}
    key = genie.platform_key if genie.auth == "mana" else genie.api_key
    if key and not destinations.why_uncounted(genie):
        found["model"] = {"url": destinations.of_the_model(genie), "key": key}
    if genie.git_token:
        found["git"] = {"url": genie.git_origin, "user": genie.git_login, "key": genie.git_token}
    for name, server in mcp_wiring.servers(genie).items():
        if server["headers"] or urlsplit(server["url"]).query:
            kept = {key: server[key] for key in ("url", "headers", "expires") if key in server}
            found[f"mcp:{name}"] = kept | {"transport": server["type"]}
    return {
        name: route
        for name, route in found.items()
        if genie.gateway and route["url"] and not networks.is_loopback(route["url"])
    }


def document(genie: GenieFile, target: Target) -> Json:
    """Write the grant as runtime/edge/gateway/grants.py reads it."""
    held = routes(genie)
    # Whoever runs a playbook by hand is root on the host already.
    by_hand = target.installation == BY_HAND
    return {
        **{"installation": target.installation, "agent": target.agent},
        **{"number": genie.grant_number, "token": token(genie)},
        **{"budget": genie.budget_usd, "task_budget": genie.task_budget_usd},
        "prices": {model.lower(): price.in_full() for model, price in genie.prices.items()},
        "routes": {
            name: route | {"is_trusted": by_hand or destinations.is_an_admins(route["url"])}
            for name, route in held.items()
        },
        "hosts": _hosts(genie, held),
    }


def parts(grant: Json) -> list[str]:
    """Name what the gateway does for the Genie. None of the names is a secret."""
    return [*grant.get("routes", ()), *([destinations.ALLOW_LIST] if grant.get("hosts") else [])]


def _hosts(genie: GenieFile, held: dict[str, Json]) -> list[str]:
    """Add to an allow-list the configured addresses that the Genie has to reach by itself."""
    if not genie.allowed_hosts:
        return []
    servers = [each["url"] for each in mcp_wiring.servers(genie).values() if each["url"]]
    own = set(map(networks.host_and_port, [*destinations.configured(genie), *servers]))
    own -= {networks.host_and_port(route["url"]) for route in held.values()}
    return [*allow_lists.expanded(genie.allowed_hosts), *sorted(own)]
