"""Which addresses the gateway may connect to for a Genie. fleet/gateway/networks.py lists them."""

import errno
import ipaddress
import socket
from ipaddress import IPv4Network, IPv6Network
from typing import Any

from aiohttp.abc import ResolveResult
from aiohttp.resolver import ThreadedResolver

Network = IPv4Network | IPv6Network


class ClosedError(OSError):
    def __init__(self, host: str, port: int) -> None:
        where = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        advice = "An admin can add it to the Marquee's `private_allow`."
        super().__init__(errno.EACCES, f"{where} is a private address, which is closed. {advice}")


class Addresses:
    def __init__(self, config: dict[str, Any]) -> None:
        self._closed = list(map(ipaddress.ip_network, config["closed"]))
        self.never_by_name = list(map(ipaddress.ip_network, config["never_by_name"]))
        allowed = config["allowed"]
        self.names = [(each["name"], each["port"]) for each in allowed if each["name"]]
        self.networks = [
            (ipaddress.ip_network(each["network"]), each["port"])
            for each in allowed
            if each["network"]
        ]

    def is_open(self, name: str, address: str, port: int) -> bool:
        ip = ipaddress.ip_address(address)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if any(ip in network and only in (0, port) for network, only in self.networks):
            return True
        is_named = any(name == each and only in (0, port) for each, only in self.names)
        return not any(ip in each for each in (self.never_by_name if is_named else self._closed))

    def check_literal(self, host: str, port: int) -> None:
        """Refuse a closed address in a URL, for which aiohttp asks no resolver."""
        if ":" in host or host.replace(".", "").isdigit():
            try:
                is_open = self.is_open("", host, port)
            except ValueError:  # such as 2130706433, which the C library would take for 127.0.0.1
                is_open = False
            if not is_open:
                raise ClosedError(host, port)

    def closed_at(self, port: int) -> list[Network]:
        """List what is closed on this port, with the exceptions cut out. 0 is any other port."""
        closed = self._closed
        for hole in (network for network, only in self.networks if only in (0, port)):
            closed = [part for each in closed for part in _without(each, hole)]
        return closed


def _without(network: Any, hole: Any) -> list[Network]:
    if not network.overlaps(hole):
        return [network]
    return [] if network.subnet_of(hole) else list(network.address_exclude(hole))


class Resolver(ThreadedResolver):
    """It checks the very addresses that are connected to. A second lookup could give others."""

    def __init__(self, addresses: Addresses) -> None:
        super().__init__()
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        name = host.removesuffix(".")
        if usable := [each for each in found if self._addresses.is_open(name, each["host"], port)]:
            return usable
        raise ClosedError(host, port)
