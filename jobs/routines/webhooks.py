"""Take a webhook in. Its firing is stored before the sender gets an answer."""

import hashlib
import hmac
import json
from dataclasses import dataclass
from urllib.parse import parse_qs
from uuid import UUID

from fleet.errors import BusyError, FleetError, ForbiddenError, NotFoundError
from fleet.routines import forge, forge_events
from fleet.routines.forge_events import Heard, NotMeantError
from fleet.store import firings, routines
from fleet.store.agents import Agent
from fleet.store.db import transaction
from fleet.store.routines import Routine
from fleet.support import texts
from jobs.queue import queues
from jobs.routines import firing as firing_steps
from jobs.rules import routines as routine_rules

MOST_PAYLOAD_BYTES = 256 * 1024
MOST_PENDING = 1000


@dataclass(frozen=True)
class Receipt:
    result: str  # accepted, skipped, refused, repeated or ignored
    detail: str = ""
    task: UUID | None = None


def receive(routine_id: UUID, body: bytes, signature: str, kind: str) -> Receipt:
    """`signature` is the header X-Hub-Signature-256, and `kind` is X-GitHub-Event."""
    with transaction() as db:
        _check_signature(routines.get(db, routine_id), body, signature)  # before any lock is taken
        routine, agent = routine_rules.lock(db, routine_id)
        _check_signature(routine, body, signature)
        # Not the delivery's id, which is not signed, and which Gitea makes anew for a repeat.
        key = hashlib.sha256(body).hexdigest()
        earlier = firings.with_key(db, routine_id, key)
        if earlier and earlier.state not in firings.WITHOUT_A_TASK:
            return Receipt("repeated", "This body has come before.", earlier.task_id)
        if firings.count_pending(db, routine_id) >= MOST_PENDING:
            raise BusyError(f"{MOST_PENDING:,} deliveries are waiting already.")
        if routine.trigger == "forge":
            try:
                heard = _heard(routine, agent, kind, body)
            except NotMeantError as why:
                return Receipt("ignored", str(why))
            firing = firings.create(
                db, routine_id, key, heard.event.cause, heard.payload, heard.event
            )
            handed = []
        else:
            routine = firing_steps.settle(db, routine)
            firing = firings.create(db, routine_id, key, "A webhook", _payload(body))
            firing_steps.admit(db, routine, firing)
            handed = firing_steps.start_those_that_wait(db, routine, agent)
        firing = firings.find(db, firing.id) or firing
    for each in handed:
        each.enqueued()
    if firing.state == "checking":
        queues.enqueue_forge(routine_id)
    result = firing.state if firing.state in firings.WITHOUT_A_TASK else "accepted"
    return Receipt(result, firing.detail, firing.task_id)


def _check_signature(routine: Routine, body: bytes, signature: str) -> None:
    if routine.trigger == "schedule":
        raise NotFoundError("That routine has no webhook.")
    expected = f"sha256={hmac.new(routine.secret.encode(), body, 'sha256').hexdigest()}"
    if not hmac.compare_digest(
        expected.encode(), signature.strip().lower().encode(errors="replace")
    ):
        raise ForbiddenError(
            "The signature is wrong. X-Hub-Signature-256 must be sha256= and the HMAC of the body "
            "under the routine's secret, in hexadecimal."
        )


def _payload(body: bytes) -> str:
    if len(body) > MOST_PAYLOAD_BYTES:
        raise FleetError(f"The body is larger than {MOST_PAYLOAD_BYTES // 1024} KB.")
    return texts.decode(body, "The body")


def _heard(routine: Routine, agent: Agent, kind: str, body: bytes) -> Heard:
    try:
        # A form is what GitHub sends unless it is told otherwise.
        text = parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body
        document = json.loads(text)
    except (ValueError, KeyError):
        raise FleetError("The body is not JSON.") from None
    repository = forge.repository_of(agent.config())
    return forge_events.read(kind, document, repository, routine.label, routine.mention)
