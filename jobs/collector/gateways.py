"""Follow one Marquee's gateway: store each call once, and send it what has changed."""

import contextlib
import time
from uuid import UUID

from fleet.errors import NotFoundError
from fleet.gateway.client import Call, Link, News, Refusal
from fleet.store import grants, installation, marquees, overview, refused_names, spend
from fleet.store.chats import Chat
from fleet.store.db import snapshot, transaction
from fleet.store.marquees import Marquee
from jobs.rules import grants as grant_rules
from jobs.rules import task_budgets

# After this long, the gateway's address is read again.
LINK_SECONDS = 30
RETRY_SECONDS = 1
SHORTEST_ROUND_SECONDS = 0.05


def follow(marquee_id: UUID) -> None:
    with transaction() as db:
        link = marquees.get(db, marquee_id).gateway_link(installation.get(db))
    until = time.monotonic() + LINK_SECONDS
    with contextlib.closing(link):
        try:
            while time.monotonic() < until:
                step(marquee_id, link)
                time.sleep(SHORTEST_ROUND_SECONDS)
        except OSError:
            time.sleep(RETRY_SECONDS)  # Playguard finds out why


def step(marquee_id: UUID, link: Link) -> None:
    with transaction() as db:
        marquee = marquees.get(db, marquee_id)
        accounts = spend.accounts(db, marquee_id, marquee.journal)
        expected = grants.expected_on(db, marquee_id)
    is_owed = any(chat.grant_given not in (None, chat.grant_number) for chat in expected)
    news = link.sync(marquee.journal, marquee.journal_cursor, accounts, wait=not is_owed)
    if news.entries or news.journal != marquee.journal:
        _store(marquee, news)
    for chat in expected:
        with contextlib.suppress(NotFoundError):
            _bring_up_to_date(chat, news.grants.get(chat.id), link)


def _store(marquee: Marquee, news: News) -> None:
    with transaction() as db:
        now = marquees.get(db, marquee.id, for_update=True)
        if now.journal_cursor != marquee.journal_cursor:
            return  # another collector came first
        new = spend.add(db, news.journal, [e for e in news.entries if isinstance(e, Call)])
        refused_names.add(db, [each for each in news.entries if isinstance(each, Refusal)])
        cursor = news.entries[-1].id if news.entries else marquee.journal_cursor
        marquees.set_state(db, marquee.id, journal=news.journal, journal_cursor=cursor)
    task_budgets.note_calls(new)


def _bring_up_to_date(chat: Chat, held: int | None, link: Link) -> None:
    if held is not None and held != chat.grant_number:
        with snapshot() as db:
            grant = grant_rules.current(db, overview.get(db, chat.id))
        link.tell(chat.id, grant)
        held = grant["number"]
    if held != chat.grant_given:
        with transaction() as db:
            grants.note_given(db, chat, held)
