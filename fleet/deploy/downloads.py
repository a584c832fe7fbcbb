"""Fetch a mounted file, without letting its URL reach into the control plane's own networks."""

import ipaddress
from urllib.parse import urljoin, urlsplit

import requests

from fleet.deploy.failures import Cause, StepError
from fleet.settings import MB, settings
from fleet.support import web

MOST_REDIRECTS = 5
DEADLINE_SECONDS = 300
PREVIEW_SECONDS = 5


def download(name: str, url: str) -> bytes:
    """Fetch a mounted file.

    Messages give the file's name, since a signed URL is itself a secret.
    """
    try:
        return web.within(DEADLINE_SECONDS, lambda: _fetch(name, url))
    except OSError as error:
        raise StepError(Cause.DOWNLOAD, f"Could not download {name}: {_why(error)}.") from None


def preview(name: str, url: str) -> str:
    """Refuse a URL that every deploy would refuse. Return why one may fail just now, if it may."""
    try:
        with web.within(PREVIEW_SECONDS, lambda: _follow("HEAD", name, url)) as response:
            length = response.headers.get("Content-Length", "")
            if response.ok and length.isdecimal():
                _check_size(name, int(length))
            # Any other status says little: many servers, and signed URLs, take no HEAD.
            why = f"HTTP {response.status_code}" if response.status_code in (404, 410) else ""
    except OSError as error:
        why = _why(error)
    return why and f"{name} cannot be downloaded just now ({why}), and a deploy waits until it can."


def is_allowed(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return ip.is_global or any(ip in network for network in settings().download_allow)


def _why(error: OSError) -> str:
    return str(web.causes(error)[-1]) or "it took too long"


def _fetch(name: str, url: str) -> bytes:
    body = bytearray()
    with _follow("GET", name, url) as response:
        if response.status_code != 200:
            raise OSError(f"HTTP {response.status_code}")
        for chunk in response.iter_content(MB):
            body += chunk
            _check_size(name, len(body))
    return bytes(body)


def _follow(method: str, name: str, url: str) -> requests.Response:
    for _ in range(MOST_REDIRECTS + 1):
        try:
            response = _request(method, name, url)
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
        except StepError:
            raise
        except ValueError:
            raise OSError("it leads to a URL that cannot be read") from None
    raise OSError("too many redirects")


def _request(method: str, name: str, url: str) -> requests.Response:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise StepError(Cause.BAD_INPUT, f"The URL of {name} leads to one that is not http(s).")
    try:
        return web.request_if(is_allowed, method, url)
    except web.ClosedAddressError as host:
        message = (
            f"The URL of {name} leads to {host}, which is not a public address. "
            "An admin can allow its network in GENIE_DOWNLOAD_ALLOW."
        )
        raise StepError(Cause.BAD_INPUT, message) from None


def _check_size(name: str, size: int) -> None:
    if size > (limit := settings().max_file_bytes):
        raise StepError(Cause.BAD_INPUT, f"{name} is larger than {limit / MB:g} MB.")
