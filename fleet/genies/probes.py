"""Ask a Genie whether it is well, from the control side."""

import contextlib
import functools
import socket
import ssl
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from http.client import HTTPConnection, HTTPException
from typing import TypeVar
from urllib.parse import urlsplit

from fleet.settings import MB, settings
from fleet.support import web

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
    # Open connections to the same Traefik, under a certificate that covers this name too.
    spare: list[ssl.SSLSocket] | None = field(default=None, compare=False)

    @property
    def trust(self) -> ssl.SSLContext:
        return _trust(self.ca, self.verify)

    def connect(self) -> ssl.SSLSocket:
        url = urlsplit(self.url)
        address = (self.address or url.hostname, url.port or 443)
        with socket.create_connection(address, settings().probe_seconds) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return self.trust.wrap_socket(plain, server_hostname=url.hostname)

    def exchange(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] = {},
        body: bytes | None = None,
        seconds: float = 0,
        most_bytes: int = MB,
    ) -> tuple[int, bytes]:
        """Send one request, bounded in time and size, and return the status and the body."""
        in_use: list[ssl.SSLSocket] = []

        def over(connection: ssl.SSLSocket) -> tuple[int, bytes]:
            in_use.append(connection)
            connection.settimeout(seconds or settings().probe_seconds)
            return self._over(connection, method, path, headers, body, most_bytes)

        def ask() -> tuple[int, bytes]:
            # Only a connection of its own can show that a Genie is unwell.
            with contextlib.suppress(IndexError, ConnectionError, ssl.SSLError, HTTPException):
                answer = over((self.spare or []).pop())
                if answer[0] // 100 == 2:
                    return answer
            return over(self.connect())

        try:
            return web.within(seconds or 2 * settings().probe_seconds, ask)
        except TimeoutError:
            for connection in in_use[-1:]:
                hang_up(connection)
            raise
        except (HTTPException, UnicodeError) as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    def _over(
        self,
        connection: ssl.SSLSocket,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        most_bytes: int,
    ) -> tuple[int, bytes]:
        with contextlib.closing(HTTPConnection(urlsplit(self.url).netloc)) as client:
            client.sock = connection
            client.request(method, path, body, headers)
            with client.getresponse() as response:
                if response.status // 100 != 2:
                    return response.status, b""
                content = response.read(most_bytes)
                if response.length and len(content) < most_bytes:
                    raise ConnectionError("the answer broke off")
                if self.spare is not None and client.sock and response.isclosed():
                    client.sock = None
                    self.spare.append(connection)
                return response.status, content

    def status_code(self, path: str) -> int:
        return self.exchange("GET", path)[0]


def hang_up(connection: socket.socket) -> None:
    """End a connection that another thread reads, which a dripping peer would keep for ever."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below TLS, which that thread owns


@functools.cache
def _trust(ca: str, verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=ca or None)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def probe(endpoint: Endpoint) -> Probe:
    try:
        status = endpoint.status_code("/api/health")
    except OSError as error:
        return _failed(error)
    if status // 100 == 2:
        return Probe(Health.HEALTHY)
    return Probe(Health.UNREACHABLE, f"HTTP {status}", status)


def concurrently(ask: Callable[[T], R], subjects: Sequence[T], at_once: int = 400) -> list[R]:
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
