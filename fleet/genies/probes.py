"""Ask a Genie whether it is well, from the control side."""

import asyncio
import contextlib
import functools
import socket
import ssl
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from fleet.settings import MB
from fleet.support import loop

if TYPE_CHECKING:
    from fleet.genies.connections import Connections

T = TypeVar("T")
R = TypeVar("R")


class Health(StrEnum):
    HEALTHY = "healthy"
    TLS_ERROR = "tls-error"
    TIMEOUT = "timeout"
    REFUSED = "refused"
    DNS_FAILURE = "dns-failure"
    UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class Probe:
    health: Health
    detail: str = ""
    status: int | None = None

    @property
    def reached_traefik(self) -> bool:
        return self.status is not None or self.health in (Health.HEALTHY, Health.TLS_ERROR)


@dataclass(frozen=True)
class Endpoint:
    url: str
    address: str = ""  # where to connect, if the control side cannot resolve the URL's name
    ca: str = ""  # PEM; empty means the system's authorities
    verify: bool = True
    # To the same Traefik, under a certificate that covers this name too.
    kept: "Connections | None" = field(default=None, compare=False)

    @property
    def trust(self) -> ssl.SSLContext:
        return _trust(self.ca, self.verify)

    def connections(self) -> "Connections":
        # Here, since aiohttp takes a quarter of a second to import, and most commands need none.
        from fleet.genies.connections import Connections

        return Connections(self.url, self.address, self.trust)

    async def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        seconds: float = 0,
        most_bytes: int = MB,
    ) -> tuple[int, bytes]:
        """Send one request, bounded in time and size, and return the status and the body."""
        from fleet.genies.connections import Request

        request = Request(
            urlsplit(self.url).netloc, method, path, headers, body, seconds, most_bytes
        )
        if self.kept:
            # Only a connection of its own can show that a Genie is unwell.
            with contextlib.suppress(ConnectionError, ssl.SSLError, socket.gaierror):
                if (answer := await self.kept.send(request))[0] // 100 == 2:
                    return answer
        own = self.connections()
        try:
            return await own.send(request)
        finally:
            await own.end()

    def exchange(self, method: str, path: str, *more: Any) -> tuple[int, bytes]:
        """Do what `send` does, and wait for it."""
        return loop.run(self.send(method, path, *more))

    def status_code(self, path: str) -> int:
        return self.exchange("GET", path)[0]


@functools.cache
def _trust(ca: str, verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=ca or None)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


async def ask_health(endpoint: Endpoint) -> Probe:
    try:
        status, _ = await endpoint.send("GET", "/api/health")
    except OSError as error:
        return _failed(error)
    if status // 100 == 2:
        return Probe(Health.HEALTHY)
    return Probe(Health.UNREACHABLE, f"HTTP {status}", status)


def probe(endpoint: Endpoint) -> Probe:
    return loop.run(ask_health(endpoint))


def probe_all(endpoints: Sequence[Endpoint]) -> list[Probe]:
    """Probe a Marquee's Genies at once, each on a connection of its own."""

    async def together() -> list[Probe]:
        return await asyncio.gather(*map(ask_health, endpoints))

    return loop.run(together())


def concurrently(ask: Callable[[T], R], subjects: Sequence[T], at_once: int = 64) -> list[R]:
    """Call the function on every item in threads, so that slow ones wait together."""
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(ask, subjects))


def _failed(error: OSError) -> Probe:
    detail = (
        str(getattr(error, "verify_message", None) or error.strerror or error)
        or "no answer in time"
    )
    for kind, health in (
        (ssl.SSLError, Health.TLS_ERROR),
        (socket.gaierror, Health.DNS_FAILURE),
        (ConnectionRefusedError, Health.REFUSED),
        (TimeoutError, Health.TIMEOUT),
    ):
        if isinstance(error, kind):
            return Probe(health, detail)
    return Probe(Health.UNREACHABLE, detail)
