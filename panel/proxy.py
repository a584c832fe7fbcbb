"""Take the client's address from a proxy's header, but only from the real proxy."""

import functools
import hmac
import ipaddress
import logging
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

from fleet.settings import settings

log = logging.getLogger(__name__)


class BehindProxy:
    """Take the client's address from a trusted proxy.

    The name and scheme are taken from anyone, since a client chooses those in any case.
    """

    def __init__(self, app: WSGIApplication, secret: str) -> None:
        self._app, self._secret = ProxyFix(app, x_host=1), secret.encode()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not self._is_from_the_proxy(environ) and environ.pop("HTTP_X_FORWARDED_FOR", None):
            _warn_once(environ["REMOTE_ADDR"])
        return self._app(environ, start_response)

    def _is_from_the_proxy(self, environ: WSGIEnvironment) -> bool:
        # A Marquee's Traefik can have the same address as its Genies, so it shows a secret.
        shown = environ.get("HTTP_X_GENIE_PROXY", "").encode(errors="replace")
        peer = ipaddress.ip_address(environ["REMOTE_ADDR"])
        listed = any(peer in network for network in settings().trusted_proxies)
        return listed or hmac.compare_digest(shown, self._secret)


@functools.lru_cache(maxsize=100)
def _warn_once(address: str) -> None:
    log.warning("X-Forwarded-For from %s is ignored: it is not in GENIE_TRUSTED_PROXIES.", address)
