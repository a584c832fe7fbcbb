"""The job that stops or purges the leftover projects of one Marquee."""

from uuid import UUID

from fleet.deploy.outcome import Outcome
from fleet.marquees.survey import Survey
from fleet.store import events, leftovers, marquees
from fleet.store.db import database_identity, transaction
from fleet.store.leftovers import Leftover
from fleet.store.marquees import Marquee
from jobs.ansible import playbooks
from jobs.playguard import reaper
from jobs.queue import lock


def settle(marquee_id: str) -> None:
    with lock.held(f"leftovers:{marquee_id}") as held:
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
            owed = leftovers.due(db, marquee.id) if held else []
        if not owed:
            return
        with playbooks.session(marquee) as session:
            survey, _ = reaper.take_stock(session, marquee)
            ended = [(each, _carry_out(session, marquee, survey, each)) for each in owed]
            if survey:
                reaper.take_stock(session, marquee)  # first, so that "done" shows the new state
        for leftover, outcome in ended:
            _record(marquee, leftover, outcome)


def _carry_out(
    session: playbooks.Session, marquee: Marquee, survey: Survey | None, leftover: Leftover
) -> Outcome:
    if survey is None:
        return Outcome(result="temporary", reason="The Marquee or its Docker does not answer.")
    project = next((each for each in survey.projects if each.chat == str(leftover.id)), None)
    if project is None:
        return Outcome(result="cancelled", reason="It is no longer there.")
    if leftover.wanted == "stop":
        return reaper.tear_down(session, marquee, survey, project, "stop")
    with transaction() as db:
        if leftover.purge_confirmed_in != database_identity(db):
            return Outcome(
                result="cancelled", reason="The database was restored. Confirm it again."
            )
    return reaper.tear_down(session, marquee, survey, project, "reap")


def _record(marquee: Marquee, leftover: Leftover, outcome: Outcome) -> None:
    with transaction() as db:
        if outcome.result not in ("ok", "cancelled"):
            leftovers.try_later(db, leftover, outcome.reason)
            return
        leftovers.finish(db, leftover, outcome.reason)
        if outcome.result == "ok":
            kind = "leftover-purged" if leftover.wanted == "purge" else "leftover-stopped"
            events.record(db, events.JOB, kind, marquee.id, leftover.project)
            if leftover.wanted == "purge":
                leftovers.remove(db, leftover)
