"""Check an operator's own certificate as the deploy's health wait will."""

import contextlib
import secrets
import ssl
import tempfile
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from fleet.errors import FleetError
from fleet.genies.probes import Endpoint
from fleet.tls.config import TlsConfig

FIELD = "own_certificate"


def check(config: TlsConfig, root_domain: str) -> None:
    leaf = x509.load_pem_x509_certificates(config.own_certificate.encode())[0]
    key = serialization.load_pem_private_key(config.own_key.encode(), None)
    names = [
        name.lower()
        for extension in leaf.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value.get_values_for_type(x509.DNSName)
    ]
    if key.public_key() != leaf.public_key():
        raise FleetError("The key is not that of the file's first certificate.", "own_key")
    if f"*.{root_domain}" not in names:
        covered = ", ".join(names) or "no name"
        raise FleetError(f"The certificate covers {covered}, and not *.{root_domain}.", FIELD)
    if leaf.not_valid_after_utc < datetime.now(UTC):
        raise FleetError(f"The certificate expired on {leaf.not_valid_after_utc:%Y-%m-%d}.", FIELD)
    if (begins := leaf.not_valid_before_utc) > datetime.now(UTC):
        raise FleetError(f"The certificate is not valid before {begins:%Y-%m-%d %H:%M} UTC.", FIELD)
    try:
        _shake_hands(config, f"any-genie.{root_domain}")
    except ssl.SSLCertVerificationError as error:
        raise FleetError(
            f"The certificate would not be accepted: {error.verify_message}. Give its whole chain. "
            "If no public authority signed it, give the one that did as the trusted authority.",
            FIELD,
        ) from None
    except ssl.SSLError as error:
        raise FleetError(f"The certificate cannot be served: {error.reason}.", FIELD) from None


def _shake_hands(config: TlsConfig, name: str) -> None:
    """Serve the certificate, in memory, to a client that trusts what a probe trusts."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = Endpoint("", ca=config.trusted_ca).trust.wrap_bio(back, there, server_hostname=name)
    server = _serving(config).wrap_bio(there, back, server_side=True)
    for side in (client, server) * 3:
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()


def _serving(config: TlsConfig) -> ssl.SSLContext:
    # ssl reads keys only from files, so this one is written under a passphrase.
    passphrase = secrets.token_hex().encode()
    locked = serialization.load_pem_private_key(config.own_key.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(passphrase),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(config.own_certificate.encode() + locked)
        context.load_cert_chain(file.name, password=passphrase)
    return context
