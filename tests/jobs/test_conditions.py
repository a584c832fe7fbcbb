"""The one word for a Genie's or a Marquee's state, and what follows from it."""

import pytest

from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.marquees import ssh
from fleet.store import chats as stored
from fleet.store import incidents
from jobs.actions import backups, chats, marquees
from jobs.ansible.playbooks import Session
from jobs.playguard import alerts
from jobs.rules import ssh_access
from jobs.work import setup
from tests.support.furnished import host_key
from tests.support.records import (
    USER,
    add_backup,
    add_marquee,
    do,
    fresh,
    fresh_marquee,
    pending_chat,
    runs_of,
    sql,
)
from tests.support.scripted_hosts import terminal


@pytest.fixture
def chat(marquee, hosts):
    started = pending_chat(marquee)
    hosts.settle()
    return fresh(started)


def test_with_no_marquee_named_a_start_takes_the_newest_data(chat, hosts):
    target_id = backups.move(USER, chat.id, add_marquee("mq2").id).target_id
    hosts.settle()
    chats.stop(USER, target_id)
    hosts.settle()
    assert fresh(chat).condition == "moved"

    assert chats.start(USER, chat.agent_id).chat.id == target_id

    chats.stop(USER, target_id)
    hosts.settle()
    assert "starts on the older copy" in chats.start(USER, chat.agent_id, chat.marquee_id).notice
    hosts.settle()
    chats.stop(USER, chat.id)
    hosts.settle()
    assert fresh(chat).condition == "stopped"
    assert chats.start(USER, chat.agent_id).chat.id == chat.id


def test_a_purged_genie_is_neither_moved_nor_backed_up_and_leaves_no_row(chat, hosts):
    other = add_marquee("mq2")
    chats.purge(USER, chat.id, "reviewer")
    hosts.settle()

    with pytest.raises(FleetError, match="no data: it was purged"):
        backups.move(USER, chat.id, other.id)
    with pytest.raises(FleetError, match="no data: it was purged"):
        backups.back_up(USER, chat.id)

    assert [each.condition for each in do(stored.every)] == ["purged"]


def test_a_refused_move_makes_the_agents_name_no_less_clear(chat, hosts):
    hosts.script["restore"] = [terminal()]
    backups.move(USER, chat.id, add_marquee("mq2").id)
    hosts.settle()

    assert do(chats.locate, "reviewer", None).id == chat.id
    assert do(chats.locate, "reviewer", "mq2").condition == "never-started"


def test_a_restore_goes_to_the_backups_marquee_by_default(chat, hosts):
    add_marquee("another")
    add_backup(chat, 1)
    chats.purge(USER, chat.id, "reviewer")
    hosts.settle()

    assert backups.restore(USER, chat.agent_id, None).target_id == chat.id
    hosts.settle()
    assert fresh(chat).condition == "stopped"


def test_a_new_ssh_login_is_tried_out_and_one_that_fails_is_shown_and_opens_an_incident():
    login = {"address": "127.0.0.1", "ssh_user": "deploy", "ssh_key": ssh.new_key()}
    before = add_marquee("remote", **login, host_key=host_key())
    shut_out = Outcome(result="temporary", cause="unreachable", reason="Connection refused.")

    saved = marquees.change(USER, before.id, {"ssh_port": 1})
    ssh_access.note(before, shut_out)  # a run on the old port says nothing of the new one
    assert fresh_marquee(before).condition == "pending"
    ssh_access.note(saved, shut_out)

    now = fresh_marquee(before)
    assert (now.condition, now.warnings) == ("unreachable", ["Connection refused."])
    sql("UPDATE marquees SET ssh_problem_since = ssh_problem_since - interval '3 minutes'")
    alerts.review()
    assert [each.kind for each in do(incidents.open_ones)] == ["ssh"]
    ssh_access.note(now, Outcome(result="ok"))
    assert fresh_marquee(before).warnings == []


def test_an_image_that_cannot_be_fetched_fails_its_run_and_its_row_until_it_is_given_up(
    marquee, monkeypatch
):
    facts = {"images": {}, "image_problems": {"cursor": "It could not be built."}}
    monkeypatch.setattr(Session, "play", lambda *_: Outcome(result="ok", facts=facts))
    monkeypatch.setattr(setup.checkup, "take", lambda *_: None)
    sql("UPDATE marquees SET https_port = 9")
    marquees.set_up_again(USER, marquee.id, ["cursor"])

    setup.set_up(str(marquee.id))

    now = fresh_marquee(marquee)
    assert (now.condition, now.warnings, now.image_problems) == (
        "ready",
        [],
        facts["image_problems"],
    )
    assert [(run.result, run.reason) for run in runs_of(now)] == [
        ("terminal", "It could not be built.")
    ]
    marquees.give_up_image(USER, marquee.id, "cursor")
    assert (fresh_marquee(marquee).providers, fresh_marquee(marquee).image_problems) == ([], {})
