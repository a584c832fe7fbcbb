"""The slower checks: Agent expiry, certificates, funding, and which Genies are open."""

from datetime import UTC, datetime, timedelta

from fleet import certificates, genie_api
from fleet.probes import concurrently
from fleet.store import agents, events, healing, installation, marquees, overview
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from jobs import availability


def upkeep() -> None:
    renew_before = datetime.now(UTC) + timedelta(days=certificates.RENEW_DAYS_BEFORE)
    with transaction() as db:
        for agent in agents.expire(db):
            events.record(db, PLAYGUARD, "expired", agent.id, agent.name)
        hosts = marquees.every(db)
        for marquee in hosts:
            if marquee.certificate_expires_at < renew_before:
                renewed = certificates.wildcard(installation.get(db).ca, marquee.root_domain)
                marquees.renew_certificate(db, marquee.id, renewed)
                events.record(db, PLAYGUARD, "certificate-renewed", marquee.id)
        running = [genie for genie in overview.every(db) if genie.chat.status == "running"]
    concurrently(availability.refresh_funding, hosts, 32)
    # Asked now, because a Genie whose Docker has failed can no longer say.
    asked = concurrently(
        lambda each: genie_api.activity(each.endpoint, each.chat.password), running
    )
    for genie, activity in zip(running, asked, strict=True):
        if activity.recently_open:
            with transaction() as db:
                healing.mark_opened(db, genie.chat, activity.seconds_since_open or 0)
