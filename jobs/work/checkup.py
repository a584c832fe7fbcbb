"""The connection test."""

from uuid import UUID

from fleet.marquees import checkup, dns
from fleet.store import marquees
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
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
    findings += [
        dns.finding(config),
        checkup.of_certificate(config, certificate_watch.seen(marquee), marquee.tls_warning),
    ]
    with transaction() as db:
        if size:
            marquees.set_state(db, marquee.id, **size)
        marquees.save_checkup(db, marquee.id, [each.model_dump() for each in findings])
