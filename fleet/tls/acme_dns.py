"""The acme-dns account that answers a Marquee's DNS-01 challenges, and the CNAME to it."""

from typing import Annotated

import urllib3
from pydantic import BaseModel, Field, ValidationError

from fleet.errors import FleetError
from fleet.support import web
from fleet.support.validation import Domain, Token

SECONDS = 10


class Account(BaseModel):
    username: Token
    password: Annotated[Token, Field(repr=False)]
    subdomain: Token
    fulldomain: Domain


def register(url: str) -> Account:
    def ask() -> Account:
        with web.request("POST", f"{url.rstrip('/')}/register", timeout=(5, 5)) as response:
            response.raise_for_status()
            return Account.model_validate_json(response.raw.read(65536, decode_content=True))

    try:
        return web.within(SECONDS, ask)
    except ValidationError:
        raise FleetError(f"{url} does not answer like an acme-dns server.") from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        cause = str(web.causes(error)[-1]) or "no answer in time"
        raise FleetError(f"No acme-dns account could be registered at {url}: {cause}.") from None


def record(root_domain: str, target: str) -> str:
    return f"_acme-challenge.{root_domain} CNAME {target}"


def cname_problem(root_domain: str, target: str, resolver: str) -> str:
    advice = f"Create the DNS record `{record(root_domain, target)}`."
    try:
        found = lookup(f"_acme-challenge.{root_domain}", "CNAME", resolver)
    except FleetError as error:
        return f"The CNAME cannot be checked: {error} {advice}"
    if found == [target]:
        return ""
    state = f"leads to {found[0]}" if found else "is missing"
    return f"The certificate is not ordered yet, because its CNAME {state}. {advice}"


def lookup(name: str, kind: str, resolver: str) -> list[str]:
    """Look up DNS records at the given resolver, or at this machine's."""
    import dns.resolver  # here, since it is large and few installations need it

    try:
        client = dns.resolver.Resolver(configure=not resolver)
        if resolver:
            address, _, port = with_port(resolver).rpartition(":")
            client.nameservers, client.port = [address.strip("[]")], int(port)
        answer = client.resolve(f"{name}.", kind, lifetime=4)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except (dns.exception.DNSException, ValueError):
        raise FleetError(f"the resolver {resolver or 'of this machine'} gave no answer.") from None
    return [each.to_text().lower().removesuffix(".") for each in answer]


def with_port(resolver: str) -> str:
    return resolver if ":" in resolver.rpartition("]")[2] else f"{resolver}:53"
