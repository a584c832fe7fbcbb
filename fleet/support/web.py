"""Outgoing HTTP that takes nothing from the environment and cannot hang its caller."""

import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

T = TypeVar("T")


class ClosedAddressError(Exception):
    """The host that it names has an address to which no request may go."""


class _NamedAdapter(HTTPAdapter):
    def __init__(self, name: str, trust: ssl.SSLContext) -> None:
        self._tls: dict[str, Any] = {"server_hostname": name, "ssl_context": trust}
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **(kwargs | self._tls))

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing, so that requests does not add its own bundle to the context's trust."""


def request(
    method: str,
    url: str,
    *,
    timeout: tuple[float, float],
    address: str = "",
    trust: ssl.SSLContext | None = None,
    headers: dict[str, str] | None = None,
    json: Any = None,
    data: bytes | None = None,
) -> requests.Response:
    """Send one request. No redirect is followed, and the body is not read yet."""
    parts = urlsplit(url)
    session = requests.Session()
    session.trust_env = False
    if parts.scheme == "https":
        trust = trust or ssl.create_default_context()
        session.mount("https://", _NamedAdapter(parts.hostname or "", trust))
        session.verify = trust.verify_mode != ssl.CERT_NONE
    if address:
        headers = {"Host": parts.netloc, **(headers or {})}
        host = f"[{address}]" if ":" in address else address
        url = parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host).geturl()
    prepared = session.prepare_request(requests.Request(method, url, headers, data=data, json=json))
    # Straight to the adapter: a session reads the whole body of a redirect, however slow.
    adapter = session.get_adapter(url)
    return adapter.send(prepared, stream=True, timeout=timeout, verify=bool(session.verify))


def request_if(
    is_allowed: Callable[[str], bool], method: str, url: str, **more: Any
) -> requests.Response:
    """Send a request to a URL that a user chose, if every address of its host is allowed."""
    host = urlsplit(url).hostname
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    *others, last = addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_allowed, addresses)):
        raise ClosedAddressError(host)
    # By the addresses just checked: a second lookup could give others.
    for address in others:
        try:
            return request(method, url, address=address, timeout=(10, 30), **more)
        except requests.ConnectionError:
            continue
    return request(method, url, address=last, timeout=(10, 30), **more)


def within(seconds: float, call: Callable[[], T]) -> T:
    """Call the function under a deadline, which DNS and a dripping answer would escape."""
    return in_the_background(call).result(seconds)


def in_the_background(call: Callable[[], T]) -> Future[T]:
    """Call the function in a thread that does not keep the process from ending."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:  # noqa: BLE001 - raised again in the caller
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def causes(error: BaseException) -> list[BaseException]:
    """List the error and those behind it, outermost first."""
    inner = error.__cause__ or error.__context__
    return [error, *(causes(inner) if inner else [])]
