"""Remove the projects whose chat rows are gone, and prune what deploys leave behind."""

import logging
from uuid import UUID

from fleet import genie_file, reaping
from fleet.genie_file import GenieFile
from fleet.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import agents, chats, events, installation, marquees, runs
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from jobs import lock, playbooks
from jobs.playguard import surveys

ORPHAN_SECONDS = 120

log = logging.getLogger(__name__)


def reap(marquee_id: str) -> None:
    with lock.held(f"reap:{marquee_id}") as held:
        if not held:
            return
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
        with playbooks.session(marquee) as session:
            if not (survey := surveys.take(session, marquee)):
                return
            # Read after the survey: a row exists before its project does, so none is missed.
            with transaction() as db:
                db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                this = str(installation.get(db).id)
                verdicts = reaping.sort_out(
                    survey.projects, this, chats.ids(db), chats.issued_on(db, marquee.id)
                )
            surveys.note(marquee, unknown_projects=verdicts.unknown)
            for orphan in verdicts.orphans:
                _remove(session, marquee, orphan)


def _remove(session: playbooks.Session, marquee: Marquee, orphan: reaping.Orphan) -> None:
    project = orphan.project
    agent_id = UUID(project.agent)
    identity = {"id": agent_id, "name": project.name, "provider": next(iter(PROVIDERS))}
    file = GenieFile.model_validate(identity | {"slot": orphan.slot})
    with transaction() as db:
        # Held throughout, so that no start can make a row that names these volumes meanwhile.
        agents.hold(db, agent_id)
        job = {
            "installation": project.installation,
            "chat": project.chat,
            "orphan": True,
            "keep_volumes": chats.find(db, agent_id, marquee.id) is not None,
        }
        path = session.write("genie.yml", genie_file.dump(file))
        variables = {"genie_chat_file": path, "genie_chat_job": job}
        outcome = session.play("reap", variables, seconds=ORPHAN_SECONDS)
        runs.record(db, marquee.id, "reap", outcome, session.log)
        if outcome.result == "ok":
            events.record(db, PLAYGUARD, "reaped", marquee.id, f"{project.name} had no chat.")
    log.info("%s on %s, reap: %s", project.name, marquee.name, outcome.line())


def maintain(marquee_id: str) -> None:
    with lock.held(f"maintain:{marquee_id}") as held:
        if not held:
            return
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
            variables = {
                "marquee_installation": str(installation.get(db).id),
                "marquee_prune_after_seconds": settings().prune_after_seconds,
            }
        with playbooks.session(marquee) as session:
            outcome = session.play("maintain", variables)
        if outcome.result != "ok" or outcome.facts["removed"]:
            with transaction() as db:
                runs.record(db, marquee.id, "maintain", outcome, session.log)
