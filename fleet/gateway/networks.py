"""The networks that are closed to Genies, and an admin's exceptions.

The firewall and the gateway both get them from here.
"""

import contextlib
import ipaddress
import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

from fleet.support.validation import host_name

# A name never opens these, since whoever runs its DNS could point it there.
NEVER_BY_NAME = (
    *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "::/128", "::1/128", "fe80::/10"),
    *("168.63.129.16/32", "fd00:ec2::254/128"),  # metadata services of Azure and of AWS
)
CLOSED = (
    *NEVER_BY_NAME,
    *("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16"),
    *("198.18.0.0/15", "224.0.0.0/3", "64:ff9b:1::/48", "fc00::/7", "fec0::/10", "ff00::/8"),
)
ADVICE = "Give a network, an address or a host name, such as 10.0.0.0/8 or git.internal:443"


class Allowed(NamedTuple):
    network: str = ""
    name: str = ""
    port: int = 0  # 0 means every port

    def __str__(self) -> str:
        host = self.name or self.network.removesuffix("/128" if ":" in self.network else "/32")
        if not self.port:
            return host
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"


def parse(text: str) -> Allowed:
    """Read NETWORK, ADDRESS or NAME, each with or without :PORT."""
    with_port = re.fullmatch(r"(\[.+\]|[^:]+):([0-9]{1,5})", host := text.strip())
    host, port = (with_port[1], int(with_port[2])) if with_port else (host, 0)
    if port < 65536 and (port or not with_port) and "%" not in host:
        with contextlib.suppress(ValueError):
            return Allowed(network=str(ipaddress.ip_network(host.strip("[]"))), port=port)
        if name := host_name(host):
            return Allowed(name=name, port=port)
    raise ValueError(f"{text!r} cannot be read. {ADVICE}")


PrivateAddress = Annotated[str, AfterValidator(lambda text: str(parse(text)))]


def rules(allowed: Iterable[str], own_addresses: Iterable[str]) -> dict[str, Any]:
    """List what is closed on a host with these addresses, and what is allowed all the same."""
    own = sorted({str(ipaddress.ip_network(each)) for each in own_addresses if _is_public(each)})
    return {
        "closed": [*CLOSED, *own],
        "never_by_name": list(NEVER_BY_NAME),
        "allowed": [parse(each)._asdict() for each in allowed],
    }


def opens(allowed: Iterable[str], name: str, address: str, port: int) -> bool:
    """Whether a Marquee's exceptions name this server. Loopback is each machine's own, so never."""
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    if any(ip in ipaddress.ip_network(each) for each in NEVER_BY_NAME):
        return False
    return any(
        each.name == name if each.name else ip in ipaddress.ip_network(each.network)
        for each in map(parse, allowed)
        if each.port in (0, port)
    )


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or {"https": 443, "http": 80, "ssh": 22}[parts.scheme]


def host_and_port(url: str) -> str:
    return f"{urlsplit(url).hostname}:{port_of(url)}"


def is_loopback(url: str) -> bool:
    """Whether the URL leads to the Genie itself, where no gateway can follow."""
    host = urlsplit(url).hostname or ""
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def _is_public(address: str) -> bool:
    try:
        ip = ipaddress.ip_address(address)
    except ValueError:
        return False  # an inventory may give a name
    return not any(ip in ipaddress.ip_network(each) for each in CLOSED)
