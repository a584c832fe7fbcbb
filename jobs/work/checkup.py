"""The connection test."""

import ipaddress
import socket
from uuid import UUID

from fleet.errors import FleetError
from fleet.marquees import checkup
from fleet.store import marquees
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
from fleet.tls import acme_dns
from jobs.ansible import playbooks
from jobs.playguard import certificate_watch
from jobs.queue import lock

SECONDS = 90


def check(marquee_id: str) -> None:
    with lock.held(f"checkup:{marquee_id}") as held:
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
        if held and marquee.checkup_wanted:
            with playbooks.session(marquee) as session:
                take(session, marquee)


def take(session: playbooks.Session, marquee: Marquee) -> None:
    config = marquee.config()
    outcome = session.play("check", {}, seconds=SECONDS)
    size = {}
    if outcome.result == "ok":
        host = checkup.Host.model_validate(outcome.facts["host"])
        findings = checkup.of_host(config, host)
        size = host.model_dump(include={"memory_mb", "free_disk_mb"})
    else:
        findings = [checkup.of_ssh_failure(outcome.reason)]
    own = [marquee.address_to_probe, marquee.address]
    findings += [
        checkup.of_dns(
            config,
            _addresses(f"{certificate_watch.ANY_NAME}.{config.root_domain}", config.dns_resolver),
            [address for name in own if name for address in _addresses(name, "")],
        ),
        checkup.of_certificate(config, certificate_watch.seen(marquee), marquee.tls_warning),
    ]
    with transaction() as db:
        if size:
            marquees.set_state(db, marquee.id, **size)
        marquees.save_checkup(db, marquee.id, [each.model_dump() for each in findings])


def _addresses(name: str, resolver: str) -> list[str]:
    if name.endswith(".localhost"):
        return []
    try:
        if resolver:
            return [a for kind in ("A", "AAAA") for a in acme_dns.lookup(name, kind, resolver)]
        found = {ipaddress.ip_address(each[4][0]) for each in socket.getaddrinfo(name, None)}
    except (FleetError, OSError):
        return []
    return sorted(map(str, found))
