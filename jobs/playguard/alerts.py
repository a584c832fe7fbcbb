"""Open and clear incidents, and notify once of each."""

import logging
from collections import Counter, defaultdict

import urllib3

from fleet.deploy.failures import backoff_seconds
from fleet.errors import FleetError
from fleet.healing import conditions, notifications
from fleet.healing.notifications import Channel, Message
from fleet.settings import settings
from fleet.store import (
    agents,
    copies,
    duties,
    images,
    incidents,
    marquees,
    overview,
    routines,
    spend,
)
from fleet.store.db import Db, transaction
from fleet.store.incidents import Delivery
from fleet.support import web
from jobs.queue import lock, queues

log = logging.getLogger(__name__)


def review() -> None:
    with transaction() as db:
        incidents.reconcile(db, _conditions(db), [each.id for each in notifications.channels()])
        owed = incidents.due_deliveries(db)
    if owed:
        queues.enqueue_deliveries()


def _conditions(db: Db) -> list[conditions.Condition]:
    genies = overview.every(db)
    quiesced = Counter(genie.marquee.id for genie in genies if genie.chat.quiesced)
    updates = defaultdict(list)
    for image in (*images.in_state(db, "failed"), *images.in_state(db, "rolling")):
        updates[image.marquee_id].append(image)
    return [
        *(each for genie in genies for each in conditions.of_genie(genie)),
        *(each for last in copies.last_backups(db) for each in conditions.of_backup(last)),
        *(each for agent in agents.every(db) for each in conditions.of_agent(agent)),
        *(each for routine in routines.every(db) for each in conditions.of_routine(routine)),
        *(each for pair in spend.standings(db).items() for each in conditions.of_budget(*pair)),
        *(
            each
            for marquee in marquees.every(db)
            for each in conditions.of_marquee(marquee, quiesced[marquee.id], updates[marquee.id])
        ),
    ]


def deliver() -> None:
    channels = {each.id: each for each in notifications.channels()}
    with lock.held("deliveries") as held:
        while held and not held.lost:
            with transaction() as db:
                owed = [(each, _message(db, each)) for each in incidents.due_deliveries(db)]
            if not owed:
                return
            for delivery, message in owed:
                _try(channels.get(delivery.channel), delivery, message)


def _try(channel: Channel | None, delivery: Delivery, message: Message) -> None:
    retry_in = None
    try:
        if channel is None:
            raise FleetError("Its channel is not among this worker's settings.")
        channel.send(message)
    except FleetError as error:
        log.warning("A notification is still owed. %s", error)
        retry_in = backoff_seconds(delivery.attempts)
    with transaction() as db:
        incidents.settle(db, delivery, retry_in)


def _message(db: Db, delivery: Delivery) -> Message:
    if delivery.incident_id is None:
        return Message(**delivery.message or {})
    incident = incidents.get(db, delivery.incident_id)
    state, panel = "cleared" if delivery.cleared else "opened", settings().public_url.rstrip("/")
    title = f"{incident.subject}: {incident.title}"
    return Message(
        id=f"{incident.id}-{state}",
        state=state,
        kind=incident.kind,
        subject=incident.subject,
        title=f"Cleared: {title}" if delivery.cleared else title,
        detail=f"This is over: {incident.detail}" if delivery.cleared else incident.detail,
        at=delivery.created_at.isoformat(),
        url=panel and f"{panel}/{incident.subject_kind}s/{incident.subject_id}",
    )


def send_heartbeat() -> None:
    if not (url := settings().heartbeat_url):
        return
    with transaction() as db:
        if any(duty.silent for duty in duties.every(db) if duty.name == "sweep"):
            return
    try:
        web.within(5, lambda: web.request("GET", url, timeout=(2, 3)).close())
    except (OSError, urllib3.exceptions.HTTPError):
        log.warning("The heartbeat URL did not answer.")
