from datetime import timedelta

import pytest

from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.store import chats as stored
from fleet.store import copies, sleep, timers, transitions
from jobs.actions import backups, chats
from jobs.playguard import backup_schedule
from jobs.work import backups as backup_work
from tests.support.records import USER, add_marquee, do, edit_agent, fresh, running_chat, sql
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


def let_pass(hours):
    """End the copies, move all that has happened into the past, and do what is due then."""
    ago = timedelta(hours=hours)
    sql("UPDATE copies SET state = 'done' WHERE state = 'owed'")
    sql("UPDATE copies SET created_at = created_at - %s, finished_at = finished_at - %s", ago, ago)
    sql("UPDATE chats SET started_at = started_at - %s", ago)
    sql("UPDATE timers SET due_at = due_at - %s", ago)
    backup_schedule.request_due()
    return len(sql("SELECT FROM copies WHERE state = 'owed'"))


def test_the_control_plane_is_backed_up_daily_by_default_once_it_has_an_agent(marquee):
    backup_schedule.review_the_control_planes()
    assert let_pass(1) == 0

    running_chat(marquee)
    assert [let_pass(hours) for hours in (0.1, 23, 2)] == [1, 0, 1]

    assert let_pass(20) == 0
    backups.back_up_control_plane(USER)  # one by hand counts
    assert [let_pass(hours) for hours in (5, 20)] == [0, 1]


def test_the_schedule_backs_up_a_stopped_genie_once_more_and_a_purged_one_never(marquee, hosts):
    chat = running_chat(marquee, backup_hours=1)

    assert [let_pass(hours) for hours in (0, 0.5, 0.6, 24)] == [1, 0, 1, 1]
    do(transitions.mark_stopped, chats.stop(USER, chat.id))
    assert ([let_pass(2), let_pass(2)], sql("TABLE timers")) == ([1, 0], [])
    hosts.run(chats.start(USER, chat.agent_id).chat)
    assert [let_pass(0), let_pass(0)] == [1, 0]
    sql("DELETE FROM copies")
    do(transitions.mark_stopped, chats.purge(USER, chat.id, "reviewer"))
    assert let_pass(2) == 0


def test_the_next_backup_follows_its_interval_and_a_failure_is_retried_in_an_hour(marquee):
    chat = running_chat(marquee)
    assert let_pass(100) == 0

    edit_agent(chat, fields={"backup_hours": 24})
    assert [let_pass(0), let_pass(3)] == [1, 0]
    assert timedelta(hours=20.9) < do(timers.due_at, chat.id) - do(timers.now) < timedelta(hours=21)
    edit_agent(chat, fields={"backup_hours": 2})
    assert let_pass(0) == 1
    sql("UPDATE copies SET state = 'failed', finished_at = now() WHERE state = 'owed'")
    assert [let_pass(0.9), let_pass(0.2)] == [0, 1]


def test_a_backup_as_it_falls_asleep_does_not_end_the_schedule_of_a_genie_that_stays_awake(marquee):
    chat = do(sleep.fall_asleep, running_chat(marquee, backup_hours=1), 1)
    backups.back_up(USER, chat.id)
    do(sleep.stay_awake, chat, "It is in use again.")

    assert let_pass(2) == 1
