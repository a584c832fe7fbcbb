"""Fetch a mounted file, without letting its URL reach into the control plane's own networks."""

import ipaddress
import socket
from urllib.parse import urljoin, urlsplit

import requests

from fleet.deploy.failures import Cause, StepError
from fleet.settings import MB, settings
from fleet.support import web

MOST_REDIRECTS = 5
DEADLINE_SECONDS = 300


def download(name: str, url: str) -> bytes:
    """Fetch a mounted file.

    Messages give the file's name, since a signed URL is itself a secret.
    """
    try:
        return web.within(DEADLINE_SECONDS, lambda: _follow(name, url))
    except OSError as error:
        why = str(web.causes(error)[-1]) or "it took too long"
        raise StepError(Cause.DOWNLOAD, f"Could not download {name}: {why}.") from None


def is_allowed(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_global or any(ip in network for network in settings().download_allow)


def _follow(name: str, url: str) -> bytes:
    for _ in range(MOST_REDIRECTS + 1):
        with _get(name, url) as response:
            if response.is_redirect:
                url = urljoin(url, response.headers["Location"])
            elif response.status_code == 200:
                return _body(name, response)
            else:
                raise OSError(f"HTTP {response.status_code}")
    raise OSError("too many redirects")


def _get(name: str, url: str) -> requests.Response:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise StepError(Cause.BAD_INPUT, f"The URL of {name} leads to one that is not http(s).")
    found = socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM)
    *others, last = addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_allowed, addresses)):
        message = (
            f"The URL of {name} leads to {parts.hostname}, which is not a public address. "
            "An admin can allow its network in GENIE_DOWNLOAD_ALLOW."
        )
        raise StepError(Cause.BAD_INPUT, message)
    # By the addresses just checked: a second lookup could give others.
    for address in others:
        try:
            return web.request("GET", url, address=address, timeout=(10, 30))
        except requests.ConnectionError:
            continue
    return web.request("GET", url, address=last, timeout=(10, 30))


def _body(name: str, response: requests.Response) -> bytes:
    limit = settings().max_file_bytes
    body = bytearray()
    for chunk in response.iter_content(MB):
        body += chunk
        if len(body) > limit:
            raise StepError(Cause.BAD_INPUT, f"{name} is larger than {limit / MB:g} MB.")
    return bytes(body)
