"""Record which Genies, and whose HTTPS port, do not answer. No status changes by it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from uuid import UUID

from fleet.genies.probes import Health, Probe
from fleet.healing import recovery
from fleet.settings import settings
from fleet.store import copies, healing
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from fleet.tls import served_certificate
from jobs.playguard import surveys


def note(
    marquee: Marquee, seen: Sequence[tuple[Genie, Probe]], timeouts: Mapping[UUID, int]
) -> None:
    """Take in one sweep of a Marquee. It writes only when a silence begins or ends."""
    silent = [genie for genie, probe in seen if _note_genie(genie, probe, timeouts)]
    if not seen or any(probe.reached_traefik for _, probe in seen):
        surveys.note(marquee, https_silent_since=None)
        return
    # A frozen container looks the same, so Traefik is asked by itself.
    is_news = silent and not marquee.https_silent_since
    if is_news and served_certificate.handshake(silent[0].endpoint) is None:
        surveys.note(marquee, https_silent_since=datetime.now(UTC))


def _note_genie(genie: Genie, probe: Probe, timeouts: Mapping[UUID, int]) -> bool:
    """Return whether the Genie is silent."""
    chat, in_a_row = genie.chat, timeouts.get(genie.chat.id, 0)
    if chat.silent_since and probe.health in (Health.HEALTHY, Health.TLS_ERROR):
        with transaction() as db:
            healing.end_silence(db, chat)
    if not (
        chat.settled and chat.status == "running" and recovery.is_silent(probe.health, in_a_row)
    ):
        return False
    if not chat.silent_since:
        with transaction() as db:
            frozen = {copy.source_id for copy in copies.owed_on(db, chat.marquee_id)}
            if chat.id not in frozen:  # by its backup
                healing.note_silence(db, chat, max(in_a_row - 1, 0) * settings().sweep_seconds)
    return True
