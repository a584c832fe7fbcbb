import pytest
from cryptography.fernet import Fernet

from fleet.access import keys
from fleet.agents.skills import Skill
from fleet.errors import FleetError
from fleet.store import agents as stored
from fleet.store import transitions
from jobs.actions import agents, availability, chats
from jobs.actions.edits import MountedFile
from tests.support.records import (
    API_KEY,
    USER,
    add_agent,
    add_marquee,
    do,
    edit_agent,
    fresh,
    running_chat,
    sql,
)


def test_saving_the_same_values_is_no_drift(marquee):
    same = {"skills": [Skill(name="a", body="b")], "files": [MountedFile(name="f", content=b"x")]}
    chat = running_chat(marquee, env={"A": "1"}, prompt="one\ntwo", **same)

    edit_agent(chat, fields={"api_key": API_KEY, "prompt": "one\r\ntwo"}, env={"A": "1"}, **same)

    assert fresh(chat) == chat


def test_an_edit_leaves_a_stopped_chat_stopped(marquee):
    stopped = do(transitions.mark_stopped, chats.stop(USER, running_chat(marquee).id))

    edit_agent(stopped, env={"A": "1"})

    assert fresh(stopped) == stopped


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"fields": {"prompt": "x" * 101}}, "prompt: It is larger"),
        ({"fields": {"name": "OTHER"}}, "already an Agent named"),
        ({"fields": {"api_key": "one\ntwo"}}, "one line of ASCII"),
        ({"fields": {"api_key": " "}}, "revoke the Agent"),
        ({"env": {"NOT VALID": "x"}}, "variable name"),
        ({"env": {"A": "nul\0"}}, "NUL"),
        ({"skills": [Skill(name=name, body="") for name in "abc"]}, "at most 2 skills"),
        ({"files": [MountedFile(name="f", content=b"x" * 11)]}, "A mounted file can be at most"),
        ({"removed_files": ["absent"], "fields": {"prompt": "changed"}}, "no mounted file named"),
    ],
)
def test_a_refused_edit_names_the_cause_and_changes_nothing(marquee, configure, edit, cause):
    chat = running_chat(marquee)
    add_agent("other")
    configure(max_text_bytes=100, max_skills=2, max_file_bytes=10)
    before = sql("SELECT * FROM agents ORDER BY name")

    with pytest.raises(FleetError, match=cause):
        edit_agent(chat, **edit)

    assert (sql("SELECT * FROM agents ORDER BY name"), fresh(chat)) == (before, chat)
    assert sql("SELECT FROM skills") == sql("SELECT FROM mounted_files") == []


def test_skills_count_towards_one_total_across_edits(marquee, configure):
    chat = running_chat(marquee)
    configure(max_total_skill_bytes=25)
    a, b, c = (Skill(name=n, body="12345", files=[("f", b"12345", False)]) for n in "abc")
    edit_agent(chat, skills=[a, b])

    with pytest.raises(FleetError, match="skills can total at most"):
        edit_agent(chat, skills=[c])
    edit_agent(chat, skills=[c], skills_enabled={"a": None})

    assert sql("SELECT name FROM skills ORDER BY name") == [("b",), ("c",)]


def test_a_new_login_right_after_a_revoke_still_removes_the_old_credentials_first(marquee):
    chat = running_chat(marquee)
    agents.revoke(USER, chat.agent_id)
    assert sql("SELECT sealed_api_key FROM agents") == [(None,)]

    edit_agent(chat, fields={"api_key": "sk-new"})
    started = chats.start(USER, chat.agent_id).chat

    assert started.playbook == "stop"
    assert do(transitions.mark_cleared_out, started).playbook == "deploy"


def test_a_deleted_agent_stays_until_every_host_has_confirmed(marquee):
    first = running_chat(marquee)
    second = chats.start(USER, first.agent_id, add_marquee("mq2").id).chat
    with pytest.raises(FleetError, match="type the Agent's name"):
        agents.delete(USER, first.agent_id, "Reviewer")
    agents.delete(USER, first.agent_id, "reviewer")

    for chat, agents_left in ((first, 1), (second, 0)):
        do(transitions.mark_stopped, fresh(chat))
        agents.finish_deletions()
        assert len(do(stored.every)) == agents_left


def test_deleting_is_refused_while_a_marquee_is_unfunded(marquee):
    chat = running_chat(marquee)
    availability.set_funded(USER, marquee.id, False)

    with pytest.raises(FleetError, match="not funded"):
        agents.delete(USER, chat.agent_id, "reviewer")

    assert (do(stored.get, chat.agent_id).status, fresh(chat)) == ("authenticated", chat)


def test_the_first_key_encrypts_and_all_decrypt(servers, configure):
    old_key, new_key = (servers / "keys").read_text().strip(), Fernet.generate_key().decode()
    old = add_agent("old")
    configure(keys=f"{new_key},{old_key}")
    new = add_agent("new")
    assert old.config().api_key == new.config().api_key == API_KEY

    configure(keys=new_key)

    assert new.config().api_key == API_KEY
    with pytest.raises(keys.MissingKeyError, match=old.sealed_api_key[:8]):
        old.config()
