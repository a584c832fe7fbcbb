"""The one job per chat: bring its host to what is wanted."""

import contextlib
import logging
import time
from datetime import UTC, datetime
from uuid import UUID

import psycopg
from redis import RedisError
from rq import get_current_job

from fleet.agents.providers import PROVIDERS
from fleet.deploy.failures import Cause
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError, NotFoundError
from fleet.genies import client as genie_client
from fleet.genies.probes import probe
from fleet.marquees import ssh
from fleet.settings import settings
from fleet.store import agents, chats, leftovers, overview, runs, sleep, tasks, transitions, turns
from fleet.store.db import DATABASE_AWAY, Db, snapshot, transaction
from fleet.store.overview import Genie
from jobs.ansible import chat_variables, playbooks
from jobs.queue import lock, queues, reachability
from jobs.rules import availability, credentials
from jobs.rules import tasks as task_rules

log = logging.getLogger(__name__)
RESTORED = "The database was restored"
# No cause means that a Docker command failed.
HOST_MAY_BE_AT_FAULT = ("", Cause.LOW_DISK, Cause.TRAEFIK_DOWN, Cause.UNHEALTHY)


def converge(chat_id: str, runner: playbooks.Runner = playbooks.session) -> None:
    """Run the playbook that the chat needs next, if it is due, and record the outcome."""
    with lock.held(f"chat:{chat_id}") as held:
        if not held:
            return
        with transaction() as db:
            genie = overview.get(db, UUID(chat_id)) if chats.due(db, UUID(chat_id)) else None
        if genie and _suits_this_worker(genie.chat) and not _held_back(genie):
            if genie.marquee.address and not reachability.may_try(genie.marquee.id):
                return  # the job that finds out enqueues this one again, and so does the tick
            _attempt(genie, held, runner)
    # What was saved during the attempt found the lock held, and enqueued nothing.
    enqueue_due(chat_id=UUID(chat_id))


def enqueue_due(chat_id: UUID | None = None, marquee_id: UUID | None = None) -> None:
    with transaction() as db:
        due = chats.due(db, chat_id, marquee_id)
    for chat in due:
        queues.enqueue_chat(chat)


def _suits_this_worker(chat: chats.Chat) -> bool:
    """Whether to go on. A teardown may have become a deploy, which can be slow, while it waited."""
    job = get_current_job()
    return chat.playbook != "deploy" or job is None or job.origin != queues.TEARDOWNS


def _held_back(genie: Genie) -> bool:
    chat = genie.chat
    if chat.wanted == "purge":
        with transaction() as db:
            if not transitions.purge_was_confirmed_here(db, chat):
                _withdraw_purge(db, genie, RESTORED)
                return True
    elif chat.asleep and chat.status == "running":
        return not _may_sleep(genie)
    elif chat.drift_since and (waiting_for := _in_the_way(genie, chat.drift_since)):
        with transaction() as db:
            transitions.hold_back(db, chat, waiting_for)
        return True
    return False


def _may_sleep(genie: Genie) -> bool:
    """Ask the Genie, last of all. Someone may have come in while this job was waiting."""
    chat, seconds = genie.chat, genie.agent.sleep_after_minutes * 60
    agrees = genie_client.agrees_to_sleep(genie.endpoint, chat.password, seconds)
    # If Traefik answers in its place, an earlier attempt has begun to take it down.
    if agrees or (agrees is None and probe(genie.endpoint).status in (404, 502, 503)):
        return True
    with transaction() as db:
        sleep.stay_awake(
            db, chat, "It did not answer." if agrees is None else "It is in use again."
        )
    return False


def _in_the_way(genie: Genie, since: datetime) -> str:
    """Say what a change waits for: a task however long it takes, and a terminal for a while."""
    with transaction() as db:
        under_way = turns.under_way(db, [genie.chat.id])
    activity = genie_client.activity(genie.endpoint, genie.chat.password)
    if under_way and (activity.state != "silent" or _may_be_alive(genie, under_way)):
        return f"{task_rules.names(under_way)} to end"
    if activity.open_turns:
        return "an ask to end"
    return "the Genie to be idle" if activity.busy and _is_recent(since) else ""


def _may_be_alive(genie: Genie, under_way: list[turns.Turn]) -> bool:
    """Whether a silent Genie may only be cut off. Traefik answers for one that is gone."""
    was_heard = any(not turn.silent_since or _is_recent(turn.silent_since) for turn in under_way)
    return was_heard and probe(genie.endpoint).status is None


def _is_recent(moment: datetime) -> bool:
    return (datetime.now(UTC) - moment).total_seconds() < settings().drift_wait_seconds


def _attempt(genie: Genie, held: lock.Lock, runner: playbooks.Runner) -> None:
    chat = genie.chat
    with transaction() as db:
        run = runs.begin(db, chat.id, chat.playbook, chat.generation)
    try:
        outcome, output = _play(genie, run, held, runner)
    except (*DATABASE_AWAY, NotFoundError):
        raise  # nothing can be recorded; if the work is still owed, the next tick finds it
    except RedisError:
        reason = "Redis did not answer."
        outcome, output = Outcome(result="temporary", step="gate", cause="redis", reason=reason), ""
    except Exception as error:
        log.exception("The attempt on %s failed outside its playbook", chat.project)
        reason = (
            str(error) if isinstance(error, FleetError) else "See the worker's log, then retry."
        )
        outcome, output = Outcome(result="terminal", step="gate", reason=reason), ""
    with transaction() as db:
        runs.save(db, run, outcome, output)
        _record(db, genie, outcome)
    if outcome.result == "temporary" and outcome.cause in HOST_MAY_BE_AT_FAULT:
        queues.enqueue_look(genie.marquee.id)
    log.info("%s on %s, %s: %s", chat.project, genie.marquee.name, run.playbook, outcome.line())


def _play(
    genie: Genie, run: runs.Run, held: lock.Lock, runner: playbooks.Runner
) -> tuple[Outcome, str]:
    chat = genie.chat
    if reachability.state(genie.marquee.id) == reachability.DOWN:
        reason = "The Marquee cannot be reached over SSH. (It did not answer a moment ago.)"
        return Outcome(result="temporary", step="gate", cause="unreachable", reason=reason), ""
    follow, began, reached = playbooks.follow(run, held), time.monotonic(), False

    def note_connection() -> None:
        nonlocal reached
        if session.is_connected and not reached:
            reached = True
            _let_the_others_go(genie)

    def keep_going(progress: Outcome) -> bool:
        note_connection()
        with contextlib.suppress(*DATABASE_AWAY), transaction() as db:
            # The user wins over a deploy. A teardown is short, and always finishes.
            if chat.playbook == "deploy" and _is_overtaken(db, genie):
                return False
        return follow(progress)

    if chat.started_at:
        credentials.copy_back(genie)  # while the container is still there to ask
    marquee = genie.marquee
    if chat.playbook == "deploy":
        marquee = availability.refresh_funding(marquee)
    with runner(marquee) as session:
        minted = credentials.mint_github_tokens(genie.agent) if chat.playbook == "deploy" else {}
        # One snapshot, so that a file removed meanwhile is either listed and there, or neither.
        with snapshot() as db:
            variables = chat_variables.prepare(db, genie, session, minted)
        outcome = session.play(chat.playbook, variables, keep_going)
        note_connection()
    if not reached and marquee.address:
        # A refusal costs no worker much. A silence does.
        silent = outcome.cause == "unreachable" and time.monotonic() - began >= ssh.CONNECT_SECONDS
        reachability.note(marquee.id, reachability.DOWN if silent else None)
    return outcome, session.log


def _is_overtaken(db: Db, genie: Genie) -> bool:
    """Whether a deploy is no longer wanted. A mended script must not wait for a hung one."""
    now = chats.get(db, genie.chat.id)
    if now.playbook != "deploy" or now.generation == genie.chat.generation:
        return now.playbook != "deploy"
    plain = agents.get(db, now.agent_id).plain
    return any(plain[name] != genie.agent.plain[name] for name in ("setup", "packages"))


def _let_the_others_go(genie: Genie) -> None:
    with contextlib.suppress(*DATABASE_AWAY, RedisError):
        was_unknown = reachability.state(genie.marquee.id) is None
        reachability.note(genie.marquee.id, reachability.UP)
        if was_unknown:
            enqueue_due(marquee_id=genie.marquee.id)


def _record(db: Db, genie: Genie, outcome: Outcome) -> None:
    chat = genie.chat
    deploying = chat.playbook == "deploy"
    if outcome.cause == Cause.DATA_MISSING and chat.wanted == "purge":
        _withdraw_purge(db, genie, "The volume is not the one that it was confirmed for")
    note_volume(db, chat, outcome)
    if outcome.result == "cancelled" or outcome.cause == Cause.SUPERSEDED:
        return
    if outcome.result == "ok":
        if deploying:
            image = genie.agent.image or PROVIDERS[genie.agent.provider].image
            transitions.mark_running(db, chat, outcome, image)
            leftovers.drop_replaced(db, chat.agent_id, chat.marquee_id, outcome.facts["volume"])
        elif chat.is_to_run:
            transitions.mark_cleared_out(db, chat)
        elif transitions.mark_stopped(db, chat) and chat.wanted == "purge":
            tasks.remove_of_chat(db, chat.id)
    elif outcome.cause == Cause.STALE_GENERATION:
        if chat.wanted == "purge":
            _withdraw_purge(db, genie, RESTORED, outcome.facts["host_generation"])
        else:
            transitions.catch_up(db, chat, outcome.facts["host_generation"])
    elif deploying and outcome.cause == Cause.FOREIGN_PROJECT and not chat.compose:
        _move_on(db, chat, outcome)
    elif deploying and outcome.result == "terminal" and not _setup_will_mend(genie, outcome):
        transitions.mark_failed(db, chat, outcome)
    else:
        # A teardown stays owed, whatever stood in its way.
        retrying = transitions.mark_retrying(db, chat, outcome)
        if retrying and outcome.cause == Cause.CRASHED:
            transitions.note_crash_loop(db, retrying)


def _setup_will_mend(genie: Genie, outcome: Outcome) -> bool:
    """Whether the deploy only came before its Marquee's setup, as on a reinstalled host."""
    return genie.marquee.setup == "pending" and outcome.cause in (Cause.NOT_SET_UP, Cause.NO_IMAGE)


def note_volume(db: Db, chat: chats.Chat, outcome: Outcome) -> None:
    """Record what a run learned of the data volume, however the run ended."""
    if outcome.cause == Cause.DATA_MISSING:
        transitions.note_data_problem(db, chat, outcome.reason)
    elif volume := outcome.facts.get("volume"):
        transitions.set_volume(db, chat, volume)


def _move_on(db: Db, chat: chats.Chat, outcome: Outcome) -> None:
    try:
        with db.transaction():
            transitions.move_to_slot(db, chat, chats.free_slot(db, chat.marquee_id, chat.slot + 1))
    except psycopg.errors.UniqueViolation:
        pass  # another chat took that slot; this one is still due, and looks again
    except FleetError:
        transitions.mark_failed(db, chat, outcome)


def _withdraw_purge(db: Db, genie: Genie, why: str, host_generation: int = 0) -> None:
    agent = agents.get(db, genie.agent.id, "FOR UPDATE")
    withdrawn = transitions.withdraw_purge(db, genie.chat, why, host_generation)
    if withdrawn and agent.status == "deleting":
        agents.wipe_credentials(db, agent.id, "revoked")
