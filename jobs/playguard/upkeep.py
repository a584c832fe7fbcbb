"""The slower checks: Agent expiry, certificates, funding, and what each Genie has to say."""

import logging
from datetime import UTC, datetime, timedelta

from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import Endpoint, concurrently
from fleet.store import access, agents, events, healing, installation, marquees, overview
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.overview import Genie
from fleet.tls import certificates
from jobs.collector import adoption
from jobs.playguard import alerts, certificate_watch, rollout, rounds, sleep
from jobs.rules import availability, credentials, grants, withdrawals

log = logging.getLogger(__name__)


def upkeep() -> None:
    renew_before = datetime.now(UTC) + timedelta(days=certificates.RENEW_DAYS_BEFORE)
    with transaction() as db:
        for agent in agents.expire(db):
            events.record(db, PLAYGUARD, "expired", agent.id)
        withdrawals.replace_passwords(db, PLAYGUARD, access.exposed_by_tokens(db))
        hosts = marquees.every(db)
        for marquee in hosts:
            if marquee.certificate_expires_at < renew_before and marquee.tls == "private-ca":
                renewed = certificates.wildcard(installation.get(db).ca, marquee.root_domain)
                marquees.renew_certificate(db, marquee.id, renewed)
                events.record(db, PLAYGUARD, "certificate-renewed", marquee.id)
        running = [genie for genie in overview.every(db) if genie.chat.status == "running"]
    with transaction() as db:
        grants.redeploy_where_lost(db)
    concurrently(availability.refresh_funding, hosts, 32)
    # The writes come after the round, and fewer at once, since each takes a Postgres connection.
    heard = rounds.ask_all(running, _listen)
    concurrently(_visit, [each for each in heard if each[1].state != "silent"], 8)
    concurrently(certificate_watch.watch, [each for each in hosts if each.ever_ready], 16)
    rollout.advance_all()
    alerts.send_heartbeat()


async def _listen(genie: Genie, endpoint: Endpoint) -> tuple[Genie, genie_client.Activity]:
    try:
        return genie, await genie_client.ask_activity(endpoint, genie.chat.password)
    except FleetError:
        log.exception("The password of %s does not open", genie.chat.project)
        return genie, genie_client.Activity(state="silent")


def _visit(heard: tuple[Genie, genie_client.Activity]) -> None:
    genie, activity = heard
    try:
        credentials.copy_back(genie)
        adoption.adopt(genie, activity.unlisted_asks)
        problems = credentials.renew_github_tokens(genie, activity.token_expiries)
        _note(genie, activity, [*problems, *sleep.consider(genie, activity)])
    except Exception:
        log.exception("The upkeep of %s failed. The other Genies go on", genie.chat.project)


def _note(genie: Genie, activity: genie_client.Activity, problems: list[str]) -> None:
    # First, since the stored notice is cut short and an incident depends on this one.
    notices = sorted(activity.notices, key=lambda n: not n.startswith(genie_client.CLI_IS_DOWN))
    notice = " ".join([*problems, *notices])
    # Recorded now, because a Genie whose Docker has failed can no longer say.
    if activity.recently_open or notice or genie.chat.runtime_notice:
        with transaction() as db:
            if activity.recently_open:
                healing.mark_opened(db, genie.chat, activity.seconds_since_open or 0)
            if (
                notice := Redactor(*genie.secrets(db)).clean(notice)[:1000]
            ) != genie.chat.runtime_notice:
                healing.set_runtime_notice(db, genie.chat, notice)
