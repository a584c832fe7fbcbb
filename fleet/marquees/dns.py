"""Where a Marquee's names lead."""

import ipaddress
import socket

from fleet.errors import FleetError
from fleet.marquees import checkup
from fleet.marquees.config import MarqueeConfig, address_to_probe
from fleet.tls import acme_dns

ANY_NAME = "any-genie"


def finding(config: MarqueeConfig) -> checkup.Finding:
    own = [address_to_probe(config.address, config.probe_address), config.address]
    return checkup.of_dns(
        config,
        _addresses(f"{ANY_NAME}.{config.root_domain}", config.dns_resolver),
        [address for name in own if name for address in _addresses(name, "")],
    )


def _addresses(name: str, resolver: str) -> list[str]:
    if name.endswith(".localhost"):
        return []
    try:
        if resolver:
            return [a for kind in ("A", "AAAA") for a in acme_dns.lookup(name, kind, resolver)]
        found = {ipaddress.ip_address(each[4][0]) for each in socket.getaddrinfo(name, None)}
    except (FleetError, OSError):
        return []
    return sorted(map(str, found))
