"""Where a Marquee's certificate comes from."""

import json
from typing import Annotated, Any, Literal, Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import AfterValidator, model_validator

from fleet.errors import FleetError
from fleet.support.declarations import setting
from fleet.support.validation import ANY_CASE, HttpUrlText, Input, matching

PRESET_DIRECTORIES = {
    "wildcard": "https://acme.zerossl.com/v2/DV90",
    "per-name": "https://acme-v02.api.letsencrypt.org/directory",
}
TLS_SECRETS = ("eab_key", "own_certificate", "own_key")
_PEM = serialization.Encoding.PEM


def _unpasted(text: str) -> bytes:
    return "\n".join(map(str.strip, text.removeprefix("\ufeff").splitlines())).strip().encode()


def _chain(text: str) -> str:
    try:
        chain = x509.load_pem_x509_certificates(_unpasted(text)) if text.strip() else []
    except ValueError:
        raise ValueError("That is not a certificate in PEM format") from None
    return "".join(each.public_bytes(_PEM).decode() for each in chain)


def _key(text: str) -> str:
    if not text.strip():
        return ""
    try:
        key = serialization.load_pem_private_key(_unpasted(text), None)
    except TypeError:
        raise ValueError("The key has a passphrase. Give it without one") from None
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("That is not a private key in PEM format") from None
    plain = serialization.NoEncryption()
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain).decode()


Chain = Annotated[str, AfterValidator(_chain)]
Resolver = Annotated[
    str, matching(r"((\d+\.){3}\d+|\[[0-9a-f:]+\])(:\d+)?|", "Give an IP address, or ADDRESS:PORT")
]
Email = Annotated[str, matching(r"([\w.+'-]+@[\w.-]+)?", "Not an email address")]
EabKey = Annotated[
    str,
    matching(r"[A-Za-z0-9_-]*=*", "Give the EAB key as it was issued, in base64url"),
    AfterValidator(lambda key: key.rstrip("=")),
]
CERTIFICATE = "Certificate"


def _with(*modes: str) -> dict[str, Any]:
    return {"section": CERTIFICATE, "only_with": ("tls", modes)}


class TlsConfig(Input):
    tls: Annotated[Literal["private-ca", "wildcard", "per-name", "own"], ANY_CASE] = setting(
        "private-ca",
        "TLS mode",
        "Where its certificate comes from.",
        section=CERTIFICATE,
        choices={
            "private-ca": "This installation's private CA",
            "per-name": "Let's Encrypt, one for each Genie",
            "wildcard": "One wildcard, through acme-dns",
            "own": "My own wildcard certificate",
        },
    )
    acme_directory: HttpUrlText = setting(
        "",
        "ACME directory",
        "Empty means ZeroSSL for a wildcard, and else Let's Encrypt.",
        **_with("wildcard", "per-name"),
    )
    acme_email: Email = setting(
        "", "Contact email", "For the ACME account.", **_with("wildcard", "per-name")
    )
    acme_dns_url: HttpUrlText = setting(
        "",
        "acme-dns server",
        "Its URL. The CNAME to create is shown after saving.",
        **_with("wildcard"),
    )
    dns_resolver: Resolver = setting(
        "",
        "DNS resolver",
        "Whom to ask for the CNAME and the challenge, as ADDRESS or ADDRESS:PORT.",
        **_with("wildcard"),
    )
    eab_kid: Annotated[str, matching(r"[\w.:=+/-]{0,200}", "Not an EAB key id")] = setting(
        "", "EAB key id", "ZeroSSL needs one.", **_with("wildcard", "per-name")
    )
    eab_key: EabKey = setting(
        "", "EAB key", "As it was issued.", secret=True, **_with("wildcard", "per-name")
    )
    own_certificate: Chain = setting(
        "", "Certificate chain", "PEM, for *.<root domain>.", lines=2, **_with("own")
    )
    own_key: Annotated[str, AfterValidator(_key)] = setting(
        "", "Certificate key", "PEM, without a passphrase.", secret=True, lines=2, **_with("own")
    )
    trusted_ca: Chain = setting(
        "",
        "Trusted authority",
        "PEM. It replaces the public authorities, for the ACME directory and the certificates.",
        lines=2,
        **_with("wildcard", "per-name", "own"),
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.tls == "wildcard" and not self.acme_dns_url:
            message = "A wildcard certificate needs the URL of an acme-dns server"
            raise FleetError(message, "acme_dns_url")
        if self.tls == "wildcard" and not (self.acme_directory or self.eab_kid):
            message = "ZeroSSL needs an EAB key id and key. Or name another ACME directory"
            raise FleetError(message, "eab_kid")
        if self.eab_kid and not self.eab_key:
            raise FleetError("The EAB key id needs its key", "eab_key")
        if self.tls == "own" and not (self.own_certificate and self.own_key):
            missing = "own_key" if self.own_certificate else "own_certificate"
            raise FleetError("Give the certificate and its key", missing)
        return self

    @property
    def directory(self) -> str:
        return self.acme_directory or PRESET_DIRECTORIES.get(self.tls, "")

    def tls_secrets(self) -> str:
        return json.dumps(self.model_dump(include=set(TLS_SECRETS)))
