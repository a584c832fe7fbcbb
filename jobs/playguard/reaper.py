"""Remove the projects whose chat rows are gone, and prune what deploys leave behind."""

import logging
from uuid import UUID

from fleet.agents.providers import PROVIDERS
from fleet.deploy import genie_file
from fleet.deploy.genie_file import GenieFile
from fleet.deploy.outcome import Outcome
from fleet.genies import volumes
from fleet.healing import reaping
from fleet.marquees.survey import Project, Survey
from fleet.settings import settings
from fleet.store import chats, events, installation, leftovers, marquees, runs, transitions
from fleet.store.db import transaction
from fleet.store.events import PLAYGUARD
from fleet.store.marquees import Marquee
from jobs.ansible import playbooks
from jobs.ansible.inventory import unsafe
from jobs.playguard import surveys
from jobs.queue import lock

ORPHAN_SECONDS = 120

log = logging.getLogger(__name__)


def reap(marquee_id: str) -> None:
    with lock.held(f"reap:{marquee_id}") as held:
        if not held:
            return
        with transaction() as db:
            marquee = marquees.get(db, UUID(marquee_id))
        with playbooks.session(marquee) as session:
            survey, orphans = take_stock(session, marquee)
            for project in orphans:
                assert survey
                if tear_down(session, marquee, survey, project, "reap").result == "ok":
                    with transaction() as db:
                        detail = f"{project.name} had no chat."
                        events.record(db, PLAYGUARD, "reaped", marquee.id, detail)


def take_stock(session: playbooks.Session, marquee: Marquee) -> tuple[Survey | None, list[Project]]:
    """Survey the host, record its leftovers and its lost volumes, and return the orphans."""
    with transaction() as db:
        earlier = chats.on_marquee(db, marquee.id)
    if not (survey := surveys.take(session, marquee)):
        return None, []
    # Read after the survey: a row exists before its project does, so none is missed.
    with transaction() as db:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        this = str(installation.get(db).id)
        issued = chats.issued_on(db, marquee.id)
        verdicts = reaping.sort_out(survey.projects, this, chats.ids(db), issued)
    surveys.note(marquee, unknown_projects=[each.name for each in verdicts.unknown])
    with transaction() as db:
        running = {each.chat for each in survey.containers if each.state != "exited"}
        leftovers.note_survey(db, marquee.id, verdicts.unknown, running)
    for chat in earlier if survey.volumes is not None else []:
        _check_volume(chat, (survey.volumes or {}).get(str(chat.agent_id), ""))
    return survey, verdicts.orphans


def _check_volume(chat: chats.Chat, mark: str) -> None:
    """Notice a lost volume while there are backups of it, and not only at the next start."""
    at_rest = not (chat.has_work or chat.incomplete or chat.data_problem)
    if chat.volume and at_rest and (problem := volumes.problem(chat.volume, mark)):
        with transaction() as db:
            if chats.with_ids(db, [chat.id]) == [chat]:  # nothing was done there meanwhile
                transitions.note_data_problem(db, chat, problem)


def tear_down(
    session: playbooks.Session, marquee: Marquee, survey: Survey, project: Project, playbook: str
) -> Outcome:
    """Run `stop` or `reap` on a project that has no chat.

    No lock is held here. A start or restore that gets to the host first has retired the project
    or made a new volume, and the playbook checks both under the host's lock.
    """
    agent_id = UUID(project.agent)
    identity = {"id": agent_id, "name": project.name, "provider": next(iter(PROVIDERS))}
    file = GenieFile.model_validate(identity | {"slot": reaping.SLOTS[project.name]})
    with transaction() as db:
        keep_volumes = chats.find(db, agent_id, marquee.id) is not None

    def no_chat_came(progress: Outcome) -> bool:
        with transaction() as db:
            return keep_volumes or chats.find(db, agent_id, marquee.id) is None

    variables = {
        "genie_chat_file": session.write("genie.yml", genie_file.dump(file)),
        "genie_chat_forget_credentials": True,
        "genie_chat_job": {
            "installation": project.installation,
            "chat": project.chat,
            "orphan": True,
            "keep_volumes": keep_volumes,
            "surveyed_mark": unsafe((survey.volumes or {}).get(project.agent, "")),
        },
    }
    outcome = session.play(playbook, variables, no_chat_came, ORPHAN_SECONDS)
    with transaction() as db:
        runs.record(db, marquee.id, playbook, outcome, session.log)
    log.info("%s on %s, %s: %s", project.name, marquee.name, playbook, outcome.line())
    return outcome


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
