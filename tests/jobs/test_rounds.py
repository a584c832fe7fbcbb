"""How Playguard asks many Genies at once."""

import asyncio

import pytest

from fleet.store import overview
from jobs.playguard import rounds
from jobs.queue import queues, redis_keys
from tests.support.records import do, running_chat


@pytest.fixture
def genies(marquee, monkeypatch):
    monkeypatch.setattr(rounds, "LANES", 1)
    return [do(overview.get, running_chat(marquee, name).id) for name in "abcde"]


def test_those_that_hang_hold_up_no_other_and_the_answers_keep_their_order(genies):
    last_is_asked = asyncio.Event()

    async def ask(genie, endpoint):
        if genie is genies[-1]:
            last_is_asked.set()
        await asyncio.wait_for(last_is_asked.wait(), 30)
        return genie.agent.name

    assert rounds.ask_all(genies[::-1], ask) == list("edcba")


def test_only_so_many_wait_at_once_and_those_that_hung_before_come_first(genies, monkeypatch):
    monkeypatch.setattr(rounds, "MOST_UNANSWERED", 2)
    monkeypatch.setattr(rounds, "MOMENT_SECONDS", 0)
    queues.redis().hset(redis_keys.TIMEOUTS, str(genies[3].chat.id), 1)
    asked, answered = [], []

    async def ask(genie, endpoint):
        asked.append(genie.agent.name)
        waiting = len(asked) - len(answered)
        for _ in range(50):
            await asyncio.sleep(0)
        answered.append(genie)
        return waiting

    assert max(rounds.ask_all(genies, ask)) == 2
    assert asked == list("dabce")
