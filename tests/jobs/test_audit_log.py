"""One true row for each change, and none for what did not happen."""

import contextlib
import dataclasses

import pytest

from fleet.agents.skills import Skill
from fleet.errors import FleetError
from jobs.actions import agents, vault
from jobs.actions.people import sharing, users
from jobs.playguard.duties import DUTIES
from tests.support.records import (
    PASSWORD,
    USER,
    add_user,
    edit_agent,
    fresh,
    kinds,
    running_chat,
    sql,
)


@contextlib.contextmanager
def writes(*rows):
    sql("DELETE FROM events")
    yield
    assert sql("SELECT kind, subject, detail FROM events ORDER BY id") == list(rows)


def test_a_new_password_is_no_sign_in():
    bob = add_user("bob", "operator")

    with writes(("password-set", "bob", "")):
        with pytest.raises(FleetError, match="at least 12"):
            users.set_password(bob.actor, bob.id, "short", PASSWORD)
        users.set_password(bob.actor, bob.id, "another made-up password", PASSWORD)


def test_a_platform_key_and_its_user_are_removed_in_one_row_each():
    bob = add_user("bob", "operator")

    with writes(*((f"platform-key-{kind}", "bob", "") for kind in ("set", "removed", "set"))):
        for key in ("one", "one", "", "", "two"):
            users.set_platform_key(USER, bob.id, key)
    with writes(("user-removed", "bob", "")):
        users.remove(USER, bob.id)


def test_a_change_of_a_disabled_skill_is_recorded_and_redeploys_nothing(marquee):
    skill = Skill(name="knots", body="Bowline")
    chat = running_chat(marquee, skills=[skill], skills_enabled={"knots": False})

    with writes(*[("edited", "reviewer", "Changed: skills.knots.")] * 2):
        edit_agent(chat, skills=[skill])
        edit_agent(chat, skills=[skill.model_copy(update={"body": "Reef"})])
        edit_agent(chat, skills_enabled={"knots": None})

    assert fresh(chat) == chat


def test_a_link_to_an_entry_with_the_same_value_is_a_change(marquee):
    chat = running_chat(marquee, api_key="same")

    with writes(("secret-set", "entry", ""), ("edited", "reviewer", "Changed: api_key.")):
        for _ in range(2):
            vault.put(USER, "entry", "same")
            edit_agent(chat, links={"api_key": "entry"})


def test_a_second_revoke_adds_no_row_of_the_agent(marquee):
    chat = running_chat(marquee)

    for _ in range(2):
        agents.revoke(USER, chat.agent_id)

    assert sql("SELECT count(*) FROM events WHERE kind = 'revoked'") == [(1,)]


def test_a_session_opens_a_genie_once_however_often_its_page_loads(marquee):
    chat, admin = running_chat(marquee), add_user("ada", "admin")

    for _ in range(2):
        actor = dataclasses.replace(admin.actor, session_id=users.begin_session(admin))
        for _ in range(5):
            sharing.ticket(actor, chat.id, "https://panel.test")

    assert kinds(chat).count("opened") == 2


@pytest.mark.parametrize(
    ("setting", "left"), [({}, 2), ({"audit_days": 30}, 1), ({"audit_days": 0}, 3)]
)
def test_rows_are_kept_for_a_year_unless_that_is_set(marquee, configure, setting, left):
    configure(**setting)
    sql("DELETE FROM events")
    sql("""INSERT INTO events (at, actor, kind, subject_id, detail)
           SELECT now() - days * interval '1 day', 'a', 'edited', gen_random_uuid(), ''
           FROM unnest(ARRAY[29, 364, 366]) AS days""")

    DUTIES["maintenance"]()

    assert sql("SELECT count(*) FROM events") == [(left,)]
