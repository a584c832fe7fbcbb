"""Watch the certificate that each Marquee serves, say why it is bad, and retry failed orders."""

import logging
from datetime import UTC, datetime, timedelta
from uuid import UUID

from fleet.access.redaction import Redactor
from fleet.marquees.dns import ANY_NAME
from fleet.settings import settings
from fleet.store import events, installation, marquees, overview, runs
from fleet.store.db import Db, transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from fleet.tls import acme_dns, served_certificate
from fleet.tls.served_certificate import Served
from jobs.ansible import marquee_variables, playbooks
from jobs.playguard import surveys
from jobs.queue import lock, queues

ORDER_SECONDS = 90
WELL = {"served_problem": "", "served_problem_since": None, "tls_warning": ""}
NO_ORDER_OWED = {"failed_orders": 0, "next_order_at": None}

log = logging.getLogger(__name__)


def seen(marquee: Marquee) -> Served | None:
    with transaction() as db:
        endpoints = [marquee.endpoint(ANY_NAME, installation.get(db).ca_certificate)]
        if marquee.tls == "per-name":
            live = overview.live(db, marquee.id)
            endpoints = [genie.endpoint for genie in live if genie.chat.status == "running"]
    found: list[Served | None] = []
    for endpoint in endpoints:
        found.append(served_certificate.handshake(endpoint))
        if found == [None]:  # the host is silent, and each of the others would take as long
            break
    return served_certificate.worst(found)


def watch(marquee: Marquee) -> None:
    try:
        _watch(marquee)
    except Exception:
        log.exception("The certificate of %s was not checked. The others go on", marquee.name)


def _watch(marquee: Marquee) -> None:
    if marquee.setup == "pending" or (now := seen(marquee)) is None:
        return
    if not now.problem:
        surveys.note(marquee, served_until=now.until, **WELL, **NO_ORDER_OWED)
        return
    since = marquee.served_problem_since or datetime.now(UTC)
    surveys.note(
        marquee, served_until=now.until, served_problem=now.problem, served_problem_since=since
    )
    waited = (datetime.now(UTC) - since).total_seconds()
    overdue = now.urgent or waited > settings().issuing_warning_seconds
    if marquee.next_order_at:
        worth_a_look = marquee.next_order_at < datetime.now(UTC)
    else:
        worth_a_look = marquee.orders_certificates or (overdue and not marquee.tls_warning)
    if worth_a_look:
        queues.enqueue_once(
            *(queues.HOSTS, f"certificate:{marquee.id}", f"{__name__}.look_into"),
            *(str(marquee.id), "overdue" if overdue else ""),
        )


def look_into(marquee_id: str, overdue: str) -> None:
    with lock.held(f"certificate:{marquee_id}") as held:
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
        if not held or not marquee.served_problem or marquee.setup == "pending":
            return None
        if marquee.tls == "wildcard" and (
            problem := acme_dns.cname_problem(
                marquee.root_domain, marquee.cname_target, marquee.dns_resolver
            )
        ):
            with transaction() as db:
                return await_cname(db, marquee.id, problem)
        with playbooks.session(marquee) as session:
            if marquee.next_order_at:
                _order_again(session, marquee)
            elif survey := surveys.take(session, marquee):
                _judge(marquee, survey.tls_reason, bool(overdue))
    return None


def await_cname(db: Db, marquee_id: UUID, problem: str) -> None:
    """Warn of the missing CNAME, and have the order placed as soon as it is there."""
    current = marquees.get(db, marquee_id, for_update=True)
    if current.tls_warning != problem or current.next_order_at is None:
        _warn(db, current, problem, next_order_at=datetime.now(UTC))


def _judge(marquee: Marquee, reason: str, overdue: bool) -> None:
    if not (overdue or (reason and marquee.orders_certificates)):
        return  # the order is still under way
    config = marquee.config()
    warning, retry = marquee.served_problem, {}
    if marquee.orders_certificates:
        wait = settings().order_retry_seconds * 2 ** min(marquee.failed_orders, 6)
        retry = {
            "failed_orders": marquee.failed_orders + 1,
            "next_order_at": datetime.now(UTC) + timedelta(seconds=wait),
        }
        warning = "The certificate's order failed, and will be placed again."
    if "external account" in reason.lower() or "externalAccount" in reason:
        warning += " The authority refused the EAB key id and key. Check both."
    if reason:
        warning += f" Traefik says: {Redactor(config.eab_key).clean(reason)}"
    with transaction() as db:
        current = marquees.get(db, marquee.id, for_update=True)
        if current.setup_generation == marquee.setup_generation and current.served_problem:
            _warn(db, current, warning, **retry)


def _order_again(session: playbooks.Session, marquee: Marquee) -> None:
    outcome = session.play(
        "order", marquee_variables.of_traefik(session, marquee), seconds=ORDER_SECONDS
    )
    with transaction() as db:
        runs.record(db, marquee.id, "order", outcome, session.log)
        if outcome.result == "ok" and not outcome.notices:
            events.record(db, PLAYGUARD, "certificate-ordered", marquee.id)
            # After a missing CNAME nothing has failed, and there is nothing left to warn of.
            warning = marquee.tls_warning if marquee.failed_orders else ""
            marquees.set_state(
                db, marquee.id, next_order_at=None, tls_warning=warning, served_problem_since=None
            )


def _warn(db: Db, marquee: Marquee, warning: str, **state: object) -> None:
    marquees.set_state(db, marquee.id, tls_warning=warning, **state)
    if not marquee.tls_warning:
        events.record(db, PLAYGUARD, "certificate-trouble", marquee.id, warning)
