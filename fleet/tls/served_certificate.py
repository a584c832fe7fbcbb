"""The certificate that a client gets from a Marquee."""

import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509

from fleet.genies.probes import Endpoint
from fleet.settings import settings
from fleet.support import web

# Traefik renews with a third of the lifetime left, so by then a renewal has failed.
OVERDUE = timedelta(days=14)
OVERDUE_SHARE = 0.2


@dataclass(frozen=True)
class Served:
    until: datetime | None = None
    problem: str = ""

    @property
    def urgent(self) -> bool:
        """Whether the certificate was good once, and so is not merely still issuing."""
        return bool(self.until and self.problem) or "expired" in self.problem


def handshake(endpoint: Endpoint) -> Served | None:
    """Fetch the certificate. Return None if the host does not answer."""

    def shake() -> bytes:
        url = urlsplit(endpoint.url)
        address = (endpoint.address or url.hostname, url.port or 443)
        with (
            socket.create_connection(address, settings().probe_seconds) as plain,
            endpoint.trust.wrap_socket(plain, server_hostname=url.hostname) as connection,
        ):
            return connection.getpeercert(binary_form=True) or b""

    try:
        certificate = x509.load_der_x509_certificate(
            web.within(2 * settings().probe_seconds, shake)
        )
    except ssl.SSLCertVerificationError as error:
        return Served(problem=f"The certificate is not accepted: {error.verify_message}.")
    except OSError:
        return None
    until = certificate.not_valid_after_utc
    margin = min(OVERDUE, (until - certificate.not_valid_before_utc) * OVERDUE_SHARE)
    if until - datetime.now(UTC) < margin:
        return Served(until, f"The certificate ends on {until:%Y-%m-%d}, and was not renewed.")
    return Served(until)


def worst(seen: list[Served | None]) -> Served | None:
    def rank(served: Served) -> tuple[bool, bool, float]:
        return (
            not served.urgent,
            not served.problem,
            served.until.timestamp() if served.until else 0,
        )

    return min(filter(None, seen), key=rank, default=None)
