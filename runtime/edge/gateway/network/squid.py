"""Squid, the proxy of Genies that have an allow-list. It starts when the first one needs it.

It asks on a socket whether a name is listed, so a changed list needs no reload. Its own rules keep
it from private addresses.
"""

import asyncio
import ipaddress
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from runtime.edge.gateway.network.addresses import Addresses, Network
from runtime.forwarding import Streams

PORT = 3128
START_SECONDS = 20
SETTINGS = """
http_port 127.0.0.1:{port}
visible_hostname genie-gateway
pid_filename none
cache deny all
cache_mem 0
access_log none
cache_log /dev/null
netdb_filename none
pinger_enable off
max_filedescriptors 8192
via off
forwarded_for delete
httpd_suppress_version_string on
read_timeout 1 hour
external_acl_type asking ttl=0 negative_ttl=0 cache=0 children-max=1 children-startup=1 \
concurrency=1000 queue-size=4000 %>p %>rd %>rP /usr/bin/nc -N -U {questions}
acl listed external asking
acl web proto HTTP
http_access deny !CONNECT !web
# Before any rule that looks the name up, since a lookup can carry data out too.
http_access deny !listed
"""


class Squid:
    def __init__(self, addresses: Addresses, scratch: Path) -> None:
        self.questions = scratch / "questions.sock"
        self._settings = scratch / "squid.conf"
        head = SETTINGS.format(port=PORT, questions=self.questions)
        self._settings.write_text(head + "".join(f"{line}\n" for line in _rules(addresses)))
        self._process: subprocess.Popen[bytes] | None = None

    async def connect(self) -> Streams:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(["/usr/sbin/squid", "-N", "-f", self._settings])
        async with asyncio.timeout(START_SECONDS):
            while True:
                try:
                    return await asyncio.open_connection("127.0.0.1", PORT)
                except ConnectionRefusedError:
                    await asyncio.sleep(0.05)


def _rules(addresses: Addresses) -> Iterator[str]:
    yield from _refusing("never", addresses.never_by_name, "", at_once=False)
    for number, (name, port) in enumerate(addresses.names):
        yield f"acl name{number} dstdomain -n {name}"
        yield f"acl name{number}_port port {port or '1-65535'}"
        yield f"http_access allow name{number} name{number}_port !never"
    for port in sorted({port for _, port in addresses.networks if port}):
        yield f"acl port{port} port {port}"
        yield from _refusing(f"closed{port}", addresses.closed_at(port), f"port{port}")
        yield f"http_access allow port{port}"
    yield from _refusing("closed", addresses.closed_at(0), "")
    yield "http_access allow all"


def _refusing(name: str, networks: Iterable[Network], when: str, at_once: bool = True) -> list[str]:
    lines = [f"acl {name} dst {each}" for each in _merged(list(networks))]
    return [*lines, f"http_access deny {when} {name}"] if lines and at_once else lines


def _merged(networks: list[Network]) -> Iterator[Network]:
    """Merge the networks that overlap, which Squid does not search reliably."""
    yield from ipaddress.collapse_addresses(
        each for each in networks if isinstance(each, ipaddress.IPv4Network)
    )
    yield from ipaddress.collapse_addresses(
        each for each in networks if isinstance(each, ipaddress.IPv6Network)
    )
