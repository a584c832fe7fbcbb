"""Every run checks the pinned host key. This records what the host showed in its place."""

import contextlib
from dataclasses import replace

from fleet.deploy.failures import HOST_KEY_CHANGED
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.marquees import ssh
from fleet.store import events, marquees
from fleet.store.db import transaction
from fleet.store.marquees import Marquee


def note(marquee: Marquee, outcome: Outcome, refusal: str) -> None:
    """Record the key that the host shows. `refusal` is what ssh said, with its fingerprint."""
    offered = "" if outcome.result == "ok" else marquee.offered_host_key
    is_known = offered and ssh.fingerprint(offered) in refusal
    if outcome.reason.startswith(HOST_KEY_CHANGED) and not is_known:
        with contextlib.suppress(FleetError):
            offered = ssh.shown_host_key(replace(marquee.account, key=""))  # it is not trusted
    if offered == marquee.offered_host_key:
        return
    with transaction() as db:
        current = marquees.get(db, marquee.id, for_update=True)
        # It may have been trusted since this run began.
        if offered not in (current.host_key, current.offered_host_key):
            changed = marquees.set_state(db, marquee.id, offered_host_key=offered)
            kind = "host-key-changed" if offered else "host-key-back"
            events.record(db, events.JOB, kind, marquee.id, changed.host_key_warning)
