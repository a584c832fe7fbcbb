from datetime import timedelta

import pytest

from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.store import chats as stored
from fleet.store import copies, transitions
from jobs.actions import backups, chats
from jobs.playguard import backup_schedule
from jobs.work import backups as backup_work
from tests.support.records import USER, add_marquee, do, fresh, running_chat, sql
from tests.support.scripted_hosts import temporary


@pytest.fixture
def move(marquee, monkeypatch):
    """Returns a function that takes a move up to a stage. Only the hosts' answers are made up."""
    source = running_chat(marquee)
    copy = backups.move(USER, source.id, add_marquee("mq2").id)

    def up_to(stage):
        while (now := do(copies.get, copy.id)).stage != stage and now.state == "owed":
            if now.stage == "stop":
                do(transitions.mark_stopped, fresh(source))
            do(backup_work._record, now, Outcome(result="ok"))
        return now, source, do(stored.get, copy.target_id)

    return up_to


def wanted(*these):
    return [fresh(chat).wanted for chat in these]


@pytest.mark.parametrize("stage", ["check", "stop", "save", "fill"])
def test_a_failure_before_verification_leaves_the_source_running(move, stage):
    copy, source, target = move(stage)

    do(backup_work._record, copy, Outcome(result="terminal", reason="Broken."))

    assert (do(copies.get, copy.id).state, wanted(source, target)) == ("failed", ["run", "stop"])
    assert fresh(target).incomplete == (stage == "fill")


def test_after_verification_no_failure_ends_it_and_only_the_target_runs(move):
    copy, source, target = move("seal")

    for _ in range(5):
        do(
            backup_work._record,
            do(copies.get, copy.id),
            Outcome(result="terminal", reason="Broken."),
        )
    assert wanted(source, target) == ["stop", "stop"]

    assert move("the end")[0].state == "done"
    assert (wanted(source, target), fresh(target).incomplete) == (["stop", "run"], False)


@pytest.mark.parametrize(
    ("stage", "stopped", "after"),
    [
        ("save", "source", ("cancelled", ["stop", "stop"])),
        ("fill", "target", ("cancelled", ["run", "stop"])),
        ("seal", "target", ("done", ["stop", "stop"])),
    ],
)
def test_during_a_move_start_and_purge_are_refused_and_a_stop_wins(move, stage, stopped, after):
    _, source, target = move(stage)
    for chat in (source, target):
        with pytest.raises(FleetError, match="move of this Genie is under way"):
            chats.start(USER, chat.agent_id, chat.marquee_id)
    with pytest.raises(FleetError, match="being moved"):
        chats.purge(USER, source.id, "reviewer")

    chats.stop(USER, {"source": source, "target": target}[stopped].id)

    assert (move("the end")[0].state, wanted(source, target)) == after


def test_a_move_stops_saves_fills_seals_and_starts_in_that_order(marquee, hosts):
    source = running_chat(marquee)
    copy = backups.move(USER, source.id, add_marquee("mq2").id)

    hosts.settle()

    played = [
        (play.marquee, play.playbook, *play.variables.get("genie_chat_restore_parts", ()))
        for play in hosts.plays
    ]
    assert played == [
        ("mq2", "restore", "check", "image"),
        ("mq1", "stop"),
        ("mq1", "backup"),
        ("mq2", "restore", "fill"),
        ("mq2", "restore", "seal"),
        ("mq2", "deploy"),
    ]
    target = do(stored.get, copy.target_id)
    assert (fresh(source).status, target.status, target.incomplete) == ("stopped", "running", False)


@pytest.mark.parametrize(("failures", "state"), [(2, "done"), (3, "failed")])
def test_a_move_tries_a_stage_three_times_and_then_starts_the_source(
    marquee, hosts, failures, state
):
    source = running_chat(marquee)
    copy = backups.move(USER, source.id, add_marquee("mq2").id)
    hosts.script["restore"] = [None, *[temporary("The disk is too full.")] * failures]

    hosts.settle()

    target = do(stored.get, copy.target_id)
    running, other = (target, source) if state == "done" else (source, target)
    assert do(copies.get, copy.id).state == state
    assert (fresh(running).status, fresh(other).status) == ("running", "stopped")
    if state == "failed":
        with pytest.raises(FleetError, match="unfinished restore"):
            chats.start(USER, target.agent_id, target.marquee_id)


def test_a_move_that_comes_back_with_a_restored_database_is_not_carried_on(move):
    copy, source, target = move("check")
    sql("UPDATE copies SET requested_in = 'another'")

    backup_work.carry_out(str(copy.id), str(copy.repository_id))

    assert (do(copies.get, copy.id).state, wanted(source, target)) == ("cancelled", ["run", "stop"])


def test_the_control_plane_is_backed_up_daily_by_default_once_it_has_an_agent(marquee):
    backup_schedule.request_due()
    assert sql("SELECT FROM copies") == []

    running_chat(marquee)
    for hours, expected in ((0, 1), (23, 1), (2, 2)):
        sql(
            "UPDATE copies SET state = 'done', created_at = created_at - %s", timedelta(hours=hours)
        )
        backup_schedule.request_due()
        assert sql("SELECT kind FROM copies") == [("control-plane",)] * expected

    asked = backups.back_up_control_plane(USER)
    backup_schedule.request_due()
    assert sql("SELECT id FROM copies WHERE state = 'owed'") == [(asked.id,)]


def test_the_schedule_backs_up_a_stopped_genie_once_more_and_a_purged_one_never(marquee, configure):
    configure(control_plane_backup_hours=0)
    chat = running_chat(marquee, backup_hours=1)

    def requested():
        sql("UPDATE copies SET state = 'done', created_at = created_at - interval '2 hours'")
        sql("UPDATE chats SET started_at = started_at - interval '2 hours'")
        backup_schedule.request_due()
        return len(sql("SELECT FROM copies WHERE state = 'owed'"))

    assert [requested(), requested()] == [1, 1]
    do(transitions.mark_stopped, chats.stop(USER, chat.id))
    assert [requested(), requested()] == [1, 0]
    sql("DELETE FROM copies")
    do(transitions.mark_stopped, chats.purge(USER, chat.id, "reviewer"))
    assert requested() == 0
