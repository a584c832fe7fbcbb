"""`--wait`: follow a job until it has a result."""

import time
from uuid import UUID

import click

from fleet.errors import FleetError, NotFoundError
from fleet.store import chats, marquees, overview, runs
from fleet.store.chats import Chat
from fleet.store.db import transaction
from geniectl.output import note

POLL_SECONDS = 0.15


class StillOwedError(click.ClickException):
    exit_code = 75  # EX_TEMPFAIL

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} It will be tried again.")


def for_chat(asked: Chat) -> Chat:
    said = {""}
    attempts = asked.attempts
    while True:
        with transaction() as db:
            genie = overview.get(db, asked.id)
            steps = [run.steps for run in runs.latest(db, asked.id, 1) if run.result == "running"]
        chat = genie.chat
        if not chat.has_work or _overruled(asked, chat):
            return _result(asked, chat)
        attempts = min(attempts, chat.attempts)  # a new generation counts from zero
        if chat.attempts > attempts:
            raise StillOwedError(chat.summary)
        for line in [chat.detail or genie.setup_wait, *(s["name"] for run in steps for s in run)]:
            if line not in said:
                said.add(line)
                note(f"  {line}")
        time.sleep(POLL_SECONDS)


def for_agent(agent_id: UUID) -> None:
    with transaction() as db:
        owed = [chat for chat in chats.of_agent(db, agent_id) if chat.has_work]
    for chat in owed:
        try:
            for_chat(chat)
        except NotFoundError:
            continue  # a deleted Agent's rows go once every purge is done


def for_setup(marquee_id: UUID) -> None:
    said = ""
    while True:
        with transaction() as db:
            marquee = marquees.get(db, marquee_id)
            progress = "".join(run.progress for run in runs.latest(db, marquee_id, 1))
        if progress and progress != said:
            note(f"  {(said := progress)}")
        if marquee.setup == "ready" and not marquee.setup_detail:
            return
        if marquee.setup != "pending":
            raise FleetError(marquee.setup_detail)
        if marquee.setup_attempts:
            raise StillOwedError(marquee.setup_detail)
        time.sleep(POLL_SECONDS)


def for_checkup(marquee_id: UUID) -> list[dict[str, str]]:
    while True:
        with transaction() as db:
            marquee = marquees.get(db, marquee_id)
        if not marquee.checkup_wanted:
            return marquee.checkup
        time.sleep(POLL_SECONDS)


def _overruled(asked: Chat, chat: Chat) -> bool:
    # A finished purge and a withdrawn one both turn into a stop.
    return chat.wanted != asked.wanted and asked.wanted != "purge"


def _result(asked: Chat, chat: Chat) -> Chat:
    if _overruled(asked, chat):
        raise FleetError(f"A later request took its place: {chat.wanted}.")
    if asked.wanted == "purge":
        if chat.purged_generation < asked.generation:
            raise FleetError(chat.summary)
    elif asked.wanted == "run" and (chat.failed_generation == chat.generation or chat.quiesced):
        raise FleetError(chat.summary)
    return chat
