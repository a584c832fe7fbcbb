"""Look at a Marquee, and record what that says about its SSH and its Docker."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from fleet.access.redaction import Redactor
from fleet.genies import client as genie_client
from fleet.genies.gate import GONE
from fleet.marquees.survey import Survey
from fleet.settings import settings
from fleet.store import chats, events, marquees, overview
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from fleet.store.overview import Genie
from jobs.ansible.playbooks import Session
from jobs.playguard import rounds
from jobs.rules import availability

SURVEY_SECONDS = 90


def take(session: Session, marquee: Marquee, suspects: Sequence[Genie] = ()) -> Survey | None:
    """Inspect the Marquee. Return None if the host or its Docker did not answer."""
    names = {str(genie.chat.id): genie.target.host_name for genie in suspects}
    with transaction() as db:
        secrets = json.dumps([secret for genie in suspects for secret in genie.secrets(db)])
    variables = {
        "marquee_suspects": names,
        "marquee_secrets_file": session.write("secrets.json", secrets),
    }
    outcome = session.play("inspect", variables, seconds=SURVEY_SECONDS)
    if outcome.result != "ok":
        problem = outcome.reason if outcome.result == "terminal" else marquee.look_problem
        note(marquee, look_problem=problem)
        if outcome.cause == "unreachable" and outcome.result == "temporary":
            note_silence(marquee)  # the next sweep takes it back if a chat answers
        return None
    survey = Survey.model_validate(outcome.facts["survey"])
    if survey.docker_problem:
        note(marquee, look_problem="", silent_since=None)
        _quarantine(marquee, Redactor().clean(survey.docker_problem))
        return None
    _all_is_well(marquee)
    note(marquee, free_disk_mb=survey.free_disk_mb)
    return survey


def note_silence(marquee: Marquee) -> None:
    note(marquee, silent_since=marquee.silent_since or datetime.now(UTC))


def note(marquee: Marquee, **state: object) -> None:
    """Writes only if something differs from what was read."""
    if any(getattr(marquee, name) != value for name, value in state.items()):
        with transaction() as db:
            marquees.set_state(db, marquee.id, **state)


def _all_is_well(marquee: Marquee) -> None:
    with transaction() as db:
        current = marquees.get(db, marquee.id, for_update=True)
        if current.status == "quarantined":
            availability.change(db, PLAYGUARD, marquee.id, status="active")
        # It was gone and silent, and now answers with its pinned key: that is its return.
        if marquee.infra_state in GONE and marquee.silent_since and current.silent_since:
            availability.change(db, PLAYGUARD, marquee.id, infra_state="")
    note(current, look_problem="", silent_since=None, docker_problem="")


def _quarantine(marquee: Marquee, problem: str) -> None:
    in_use = _recently_open(marquee)
    with transaction() as db:
        current = marquees.get(db, marquee.id, for_update=True)
        if current.docker_problem != problem:
            marquees.set_state(db, marquee.id, docker_problem=problem)
        if current.status != "active":
            return
        if not in_use:
            availability.change(db, PLAYGUARD, marquee.id, status="quarantined")
            events.record(db, PLAYGUARD, "quarantined", marquee.id, problem)
        elif not current.docker_problem:
            detail = f"Docker is unwell, but someone has a Genie open here. {problem}"
            events.record(db, PLAYGUARD, "quarantine-skipped", marquee.id, detail)


def _recently_open(marquee: Marquee) -> bool:
    with transaction() as db:
        if chats.opened_within(db, marquee.id, settings().recently_open_seconds):
            return True
        live = overview.live(db, marquee.id)
    asked = rounds.ask_all(
        live, lambda genie, at: genie_client.ask_activity(at, genie.chat.password)
    )
    return any(each.recently_open for each in asked)
