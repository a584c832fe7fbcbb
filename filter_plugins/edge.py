"""Addresses for the marquee role."""

import contextlib
from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Any
from urllib.parse import urlsplit

from fleet.gateway import networks
from fleet.genies import slots
from fleet.tls import acme_dns
from fleet.tls.config import PRESET_DIRECTORIES


def address_and_port(url: str) -> dict[str, str | int]:
    """Read what a firewall rule needs of a URL. The address is empty unless it is one of IPv4."""
    if not url:
        return {}
    parts, address = urlsplit(url), ""
    with contextlib.suppress(ValueError):
        address = str(IPv4Address(parts.hostname))
    return {"address": address, "port": parts.port or (443 if parts.scheme == "https" else 80)}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "genie_address_and_port": address_and_port,
            "genie_free_range": slots.free_range,
            "genie_network_rules": networks.rules,
            "genie_subnet": slots.subnet,
            "genie_with_dns_port": acme_dns.with_port,
            "genie_preset_directory": PRESET_DIRECTORIES.get,
        }
