"""Ask a Genie whether it is well, from the control side."""

import functools
import socket
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

import requests
import urllib3

from fleet import web
from fleet.settings import settings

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


@dataclass(frozen=True)
class Endpoint:
    url: str
    address: str = ""  # where to connect, if the control side cannot resolve the URL's name
    ca: str = ""  # PEM; empty means the system's authorities
    verify: bool = True

    @property
    def trust(self) -> ssl.SSLContext:
        return _trust(self.ca, self.verify)

    def request(
        self, method: str, path: str, read_seconds: float | None = None, **options: Any
    ) -> requests.Response:
        seconds = settings().probe_seconds
        return web.request(
            method,
            self.url + path,
            timeout=(seconds, read_seconds or seconds),
            address=self.address,
            trust=self.trust,
            **options,
        )

    def status_code(self, path: str) -> int:
        def ask() -> int:
            with self.request("GET", path) as response:
                return response.status_code

        return web.within(2 * settings().probe_seconds, ask)


@functools.cache
def _trust(ca: str, verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=ca or None)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def probe(endpoint: Endpoint) -> Probe:
    def ask() -> Probe:
        with endpoint.request("GET", "/api/health") as response:
            if response.status_code // 100 != 2:
                return Probe(Health.UNREACHABLE, f"HTTP {response.status_code}")
            # A body that stalls or breaks off is no sign of health.
            next(response.iter_content(4096), None)
            return Probe(Health.HEALTHY)

    try:
        return web.within(2 * settings().probe_seconds, ask)
    except (OSError, urllib3.exceptions.HTTPError) as error:
        return _failed(error)


def concurrently(ask: Callable[[T], R], subjects: Sequence[T], at_once: int = 256) -> list[R]:
    """So that those who hang cost their time together, not one after another."""
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(ask, subjects))


def _failed(error: Exception) -> Probe:
    """The order matters: urllib3 counts a refusal and a DNS failure among its timeouts."""
    chain = web.causes(error)
    detail = str(getattr(chain[-1], "verify_message", None) or chain[-1]) or "no answer in time"
    for kind, health in (
        (requests.exceptions.SSLError, Health.TLS_ERROR),
        (socket.gaierror, Health.DNS_FAILURE),
        (ConnectionRefusedError, Health.REFUSED),
        (TimeoutError, Health.TIMEOUT),
    ):
        if any(isinstance(cause, kind) for cause in chain):
            return Probe(health, detail)
    return Probe(Health.UNREACHABLE, detail)
