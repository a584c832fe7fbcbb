"""The job that carries out a backup, restore or move, one recorded stage after another.

It holds the lock of each chat while it works there, so no deploy or stop overlaps it.
"""

import contextlib
import json
import logging
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from fleet.backups import restic
from fleet.deploy.failures import TEMPORARY_CAUSES, Cause, StepError, backoff_seconds
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError, NotFoundError
from fleet.settings import settings
from fleet.store import (
    backups,
    chats,
    copies,
    events,
    installation,
    logins,
    overview,
    runs,
    tasks,
    transitions,
)
from fleet.store.copies import Copy
from fleet.store.db import DATABASE_AWAY, Db, database_identity, transaction
from fleet.store.events import JOB
from jobs.ansible import chat_variables, playbooks
from jobs.ansible.inventory import unsafe
from jobs.queue import lock
from jobs.rules import backups as backup_rules
from jobs.work import control_plane_backup, converge

MOST_ATTEMPTS = 3
log = logging.getLogger(__name__)


class _NotYetError(Exception):
    """Another job has the chat. This is no failed attempt."""


def carry_out(
    copy_id: str, repository_id: str, runner: playbooks.Runner = playbooks.session
) -> None:
    """Run the copy's stages until it ends or one has to wait."""
    with lock.held(f"copy:{repository_id}", settings().copy_seconds) as held:
        while held and not held.lost and (copy := _next(UUID(copy_id))):
            try:
                outcome = _run_stage(copy, runner)
            except _NotYetError:
                outcome = Outcome(result="cancelled")
            except DATABASE_AWAY:
                raise
            except FleetError as error:
                passing = isinstance(error, StepError) and error.cause in TEMPORARY_CAUSES
                outcome = Outcome(result="temporary" if passing else "terminal", reason=str(error))
            with transaction() as db:
                _record(db, copy, outcome)
            log.info("%s, %s: %s", copy.kind, copy.stage, outcome.line())
            for chat_id in filter(None, (copy.source_id, copy.target_id)):
                converge.enqueue_due(chat_id)
            if outcome.result != "ok":
                return


def _next(copy_id: UUID) -> Copy | None:
    """Begin the next attempt, if one is due. It is counted now, in case it kills its worker."""
    with transaction() as db:
        copy = copies.get(db, copy_id)
        if copy.state != "owed" or copy.id not in {each.id for each in copies.due(db)}:
            return None
        if copy.requested_in != database_identity(db):
            # The data may be newer than the request. Whether the source may run is not known.
            reason = "The database was restored, so it was not carried on. Ask again."
            backup_rules.end(db, JOB, copy, "cancelled", reason)
        elif copy.attempts >= MOST_ATTEMPTS and not copy.verified:
            backup_rules.end(db, JOB, copy, "failed", "Its worker died.", resume=True)
        return copies.advance(db, copy, attempts=copy.attempts + 1)


def _run_stage(copy: Copy, runner: playbooks.Runner) -> Outcome:
    match copy.stage:
        case "save":
            return _play(copy, runner, copy.source_id, "backup")
        case "stop":
            return _stop(copy, runner)
        case "check" | "fill" | "seal":
            return _restore(copy, runner)
        case "forget":
            return _remove_snapshots(copy)
        case _:
            return control_plane_backup.save()


def _record(db: Db, copy: Copy, outcome: Outcome) -> None:
    if outcome.result == "ok":
        return _complete_stage(db, copy, outcome)
    if outcome.result == "cancelled":
        copies.advance(db, copy, attempts=copy.attempts - 1)
    elif outcome.cause == Cause.DATA_MISSING:  # even a verified copy is of no use once it is gone
        backup_rules.end(db, JOB, copy, "failed", outcome.reason, resume=True)
    elif copy.verified or (outcome.result == "temporary" and copy.attempts < MOST_ATTEMPTS):
        wait = timedelta(seconds=backoff_seconds(copy.attempts - 1))
        copies.advance(db, copy, detail=outcome.reason, next_try_at=datetime.now(UTC) + wait)
    else:
        backup_rules.end(db, JOB, copy, "failed", outcome.reason, resume=True)
    return None


def _complete_stage(db: Db, copy: Copy, outcome: Outcome) -> None:
    if "snapshots" in outcome.facts:
        listed = [restic.Snapshot(**each) for each in outcome.facts["snapshots"]]
        gone = backups.mirror(db, copy.repository_id, listed)
        if vanished := sorted(set(gone) - set(outcome.facts["removed_snapshots"])):
            detail = f"No longer in the repository: {', '.join(each[:8] for each in vanished)}."
            events.record(db, JOB, "backups-vanished", copy.repository_id, detail)
    stages = copies.STAGES[copy.kind]
    following = next(iter(stages[stages.index(copy.stage) + 1 :]), copy.stage)
    snapshots = [outcome.facts["snapshot"]] if "snapshot" in outcome.facts else copy.snapshots
    # Read again, since a stop may have changed whether the target is to start.
    if not (
        now := copies.advance(db, copy, stage=following, snapshots=snapshots, attempts=0, detail="")
    ):
        return
    source, target = (each and chats.get(db, each) for each in (now.source_id, now.target_id))
    if following == "stop" and source:
        copies.advance(db, now, source_was_running=source.wanted == "run")
        transitions.request_stop(db, source, JOB)
    elif following == "fill" and target:
        transitions.set_incomplete(db, target, True)
    elif copy.stage == "fill" and source and target:
        logins.move(db, source.agent_id, source.marquee_id, target.marquee_id)
    elif following == copy.stage:
        detail = f"Snapshot {snapshots[0][:8]}." if snapshots and copy.kind != "forget" else ""
        backup_rules.end(db, JOB, now, "done", " ".join([detail, *outcome.notices]).strip())
        if target:
            transitions.set_incomplete(db, target, False)
        if source and target:
            transitions.mark_moved(db, source, target.marquee_id)
            tasks.follow_data(db, source.id, target.id)
        if target and now.start_target:
            transitions.request_start(db, target, JOB)


def _stop(copy: Copy, runner: playbooks.Runner) -> Outcome:
    assert copy.source_id
    with transaction() as db:
        transitions.end_backoff(db, before := chats.get(db, copy.source_id))
    converge.converge(str(copy.source_id), runner)
    with transaction() as db:
        source = chats.get(db, copy.source_id)
    if source.status == "stopped" and not source.has_work:
        return Outcome(result="ok")
    if source.attempts > before.attempts:
        return Outcome(result="temporary", reason=source.detail)
    raise _NotYetError


def _play(
    copy: Copy, runner: playbooks.Runner, chat_id: UUID | None, playbook: str, **variables: Any
) -> Outcome:
    assert chat_id
    with _holding(chat_id) as held:
        with transaction() as db:
            genie, store = overview.get(db, chat_id), store_of(db)
            known_volumes = backups.volumes_of(db, copy.repository_id)
            run = runs.begin(db, chat_id, playbook, genie.chat.generation)
        follow = playbooks.follow(run, held)

        def keep_going(progress: Outcome) -> bool:
            with contextlib.suppress(*DATABASE_AWAY), transaction() as db:
                try:
                    if copies.get(db, copy.id).state != "owed":
                        return False
                except NotFoundError:
                    return False
            return follow(progress)

        with runner(genie.marquee) as session:
            session.redactor.add(*store.secrets())
            variables |= chat_variables.without_secrets(genie, session, copy.stage == "check")
            variables["genie_chat_backups_file"] = session.write(
                "store.yml", json.dumps(store.model_dump(), ensure_ascii=False)
            )
            variables["genie_chat_job"] |= {
                "copy": str(copy.id),
                "marquee": unsafe(genie.marquee.name),
                "marquee_id": str(genie.marquee.id),
                "by_teammate": copy.by_teammate,
                "known_volumes": known_volumes,
                "repository": str(copy.repository_id),
            }
            outcome = session.play(playbook, variables, keep_going, settings().copy_seconds)
        with transaction() as db:
            runs.save(db, run, outcome, session.log)
            converge.note_volume(db, genie.chat, outcome)
    return outcome


def _restore(copy: Copy, runner: playbooks.Runner) -> Outcome:
    is_move_check = (copy.kind, copy.stage) == ("move", "check")
    parts = {
        "genie_chat_restore_parts": ["check", "image"] if is_move_check else [copy.stage],
        "genie_chat_snapshot": unsafe("".join(copy.snapshots)),
    }
    return _play(copy, runner, copy.target_id, "restore", **parts)


@contextlib.contextmanager
def _holding(chat_id: UUID) -> Iterator[lock.Lock]:
    for _ in range(20):  # the job that this one has just enqueued may still be looking
        with lock.held(f"chat:{chat_id}", settings().copy_seconds) as held:
            if held:
                yield held
                return
        time.sleep(0.1)
    raise _NotYetError


def _remove_snapshots(copy: Copy) -> Outcome:
    with transaction() as db:
        repository = restic.Repository(store_of(db), str(copy.repository_id))
    return Outcome(result="ok", facts=repository.remove(copy.snapshots).facts())


def store_of(db: Db) -> restic.Store:
    return restic.Store.configured(installation.get(db).backup_password)
