"""Routines on a schedule, with the real tick and a clock that the test sets."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from fleet.errors import FleetError
from fleet.store import incidents, timers
from fleet.store.db import transaction
from jobs.actions import agents, chats
from jobs.actions import routines as actions
from jobs.actions import tasks as task_actions
from jobs.playguard import alerts
from jobs.queries import routines as queries
from jobs.routines import firing
from jobs.rules import routines as routine_rules
from lab.control_plane import GENIECTL
from lab.shell import wait_for
from tests.support.records import USER, at_once, do, fresh, sql
from tests.support.routines import (
    add_routine,
    firings_of,
    fresh_routine,
    make_due,
    ring,
    states,
    tasks_of,
)
from tests.support.tasks import end, reply, story


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture
def clock(monkeypatch):
    state = SimpleNamespace(now=utc("2031-01-01T00:00:30"))
    monkeypatch.setattr(timers, "now", lambda _: state.now)
    return state


def times_of_tasks(routine, clock, until, step=timedelta(minutes=15)):
    """Let the time pass with two schedules. Each task ends at once."""
    while clock.now < utc(until):
        clock.now += step
        at_once(lambda _: firing.tick(), "ab")
        for task in tasks_of(routine):
            if task.is_open:
                end(task)
    made = [each for each in firings_of(routine) if each.task_id]
    assert len(made) == len(firings_of(routine)) == len(sql("SELECT FROM tasks"))
    return [f"{datetime.fromisoformat(each.key).astimezone(UTC):%d %H:%M}" for each in made]


def test_a_due_time_makes_one_task_as_the_owner_and_the_next_three_are_shown(chat, clock):
    routine = add_routine(chat, cron=" 0 9  * * Mon-Fri ", time_zone="asia/tokyo", approval="ask")

    shown = do(queries.show, USER, routine.id)
    assert shown.next_times == [utc(f"2031-01-0{day}T00:00") for day in (2, 3, 6)]
    assert shown.when == "At 09:00 on Monday through Friday, Asia/Tokyo"
    assert times_of_tasks(routine, clock, "2031-01-02T06:00", timedelta(hours=6)) == ["02 00:00"]
    [task] = tasks_of(routine)
    assert (task.author, task.approval) == ("admin (routine nightly)", "ask")
    assert story(task)[0] == ("prompt", "say Hello")


# In Berlin, 02:00 to 03:00 is left out on 30 March 2031, and comes twice on 26 October.
@pytest.mark.parametrize(
    ("cron", "since", "until", "expected"),
    [
        ("30 2 * * *", "2031-03-29T23:00", "2031-03-30T04:00", ["30 01:00"]),
        ("30 2 * * *", "2031-10-25T23:00", "2031-10-26T04:00", ["26 00:30"]),
        ("15,45 2 * * *", "2031-10-26T01:20", "2031-10-26T04:00", []),
        ("0 2,3 * * *", "2031-03-29T23:00", "2031-03-30T04:00", ["30 01:00"]),
        ("0 * * * *", "2031-10-25T23:10", "2031-10-26T02:10", ["26 00:00", "26 01:00", "26 02:00"]),
        ("0 * * * *", "2031-03-29T23:10", "2031-03-30T02:10", ["30 00:00", "30 01:00", "30 02:00"]),
    ],
)
def test_a_night_on_which_clocks_change_loses_and_doubles_nothing(
    chat, clock, cron, since, until, expected
):
    clock.now = utc(since)
    routine = add_routine(chat, cron=cron, time_zone="Europe/Berlin")

    assert times_of_tasks(routine, clock, until) == expected


def test_a_day_of_downtime_makes_one_task_and_a_clock_that_is_set_back_none(chat, clock):
    routine = add_routine(chat, cron="@hourly", overlap="queue")
    clock.now += timedelta(days=1)

    assert times_of_tasks(routine, clock, "2031-01-02T00:40") == ["01 01:00"]
    assert do(timers.due_at, routine.id) == utc("2031-01-02T01:00")

    sql("UPDATE timers SET due_at = %s", utc("2031-01-01T01:00"))
    firing.tick()
    assert len(firings_of(routine)) == 1


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("cron", "61 * * * *", "Bad minute"),
        ("cron", "* * * *", "five fields"),
        ("cron", "* * * * * *", "five fields"),
        ("cron", "0 0 30 2 *", "Bad day"),
        ("cron", "0 0 */31 2 mon#5", "never comes"),
        ("cron", "", "Give a schedule"),
        ("time_zone", "Europe/Berlinn", "no time zone"),
        ("time_zone", "../../etc/passwd", "no time zone"),
        ("time_zone", "localtime", "no time zone"),
        ("label", "bug", "does nothing with the trigger"),
        ("approval", "unattended", "only be stricter"),
        ("pull_request", True, "needs a repository"),
        ("marquee", "nowhere", "no Marquee"),
        ("prompt", " ", "Say what"),
    ],
)
def test_what_could_never_run_is_refused_on_save(chat, field, value, words):
    routine = add_routine(chat)

    for save in (
        lambda: add_routine(chat, "other", **{field: value}),
        lambda: actions.change(USER, routine.id, {field: value}),
    ):
        with pytest.raises(FleetError, match=words) as refusal:
            save()
        assert refusal.value.where == (field,)

    assert (fresh_routine(routine), len(sql("SELECT FROM routines"))) == (routine, 1)


def test_while_its_last_task_is_open_it_skips_or_lets_one_wait(chat):
    skipping, queueing = add_routine(chat), add_routine(chat, "patient", overlap="queue")

    for routine in (skipping, queueing) * 3:
        ring(routine)

    assert states(skipping) == ["started", "skipped", "skipped"]
    assert states(queueing) == ["started", "waiting", "skipped"]
    for routine in (skipping, queueing):
        end(tasks_of(routine)[0])
    firing.tick()
    assert (len(tasks_of(skipping)), len(tasks_of(queueing))) == (1, 2)

    reply(tasks_of(skipping)[0], "One more thing")
    ring(skipping)
    assert states(skipping)[-1] == "skipped"


def test_three_failures_in_a_row_pause_it_and_notify_until_it_is_resumed(chat, configure):
    configure(webhook_url="http://127.0.0.1:9/", webhook_secret="a made-up secret")
    routine = add_routine(chat)

    for state in ("failed", "failed", "done", "failed", "cancelled", "interrupted", "failed"):
        ring(routine)
        end(tasks_of(routine)[-1], state)
    firing.tick()
    assert not fresh_routine(routine).paused
    sql("UPDATE agents SET status = 'expired'")  # so that no task is made at all
    ring(routine)
    alerts.review()

    assert (fresh_routine(routine).paused, do(timers.due_at, routine.id)) == (True, None)
    assert "not authenticated" in firings_of(routine)[-1].detail
    [incident] = [each for each in do(incidents.open_ones) if each.kind == "routine-paused"]
    assert (incident.subject, incident.detail) == ("nightly", "It has failed 3 times in a row.")
    assert len(sql("SELECT FROM deliveries WHERE incident_id = %s", incident.id)) == 1

    actions.change(USER, routine.id, {"paused": False})
    alerts.review()
    assert (fresh_routine(routine).failures, bool(do(timers.due_at, routine.id))) == (0, True)
    assert incident.id not in [each.id for each in do(incidents.open_ones)]


def test_it_never_undoes_a_stop(chat, hosts):
    routine = add_routine(chat, marquee="mq1")
    chats.stop(USER, chat.id)
    hosts.settle()

    ring(routine), ring(routine)
    hosts.settle()

    assert (hosts.playbooks, fresh(chat).wanted) == (["stop"], "stop")
    assert ["Waiting for a start" in each.detail for each in tasks_of(routine)] == [True]
    assert "starts no Genie" in do(actions.why_its_tasks_wait, routine)


def test_run_now_works_while_paused_and_not_twice_at_once(chat):
    routine = add_routine(chat, paused=True)

    task = actions.run(USER, routine.id)
    with pytest.raises(FleetError, match=f"{task.short_id} is still open"):
        actions.run(USER, routine.id)
    task_actions.cancel(USER, task.id)
    end(task, "cancelled")

    assert actions.run(USER, routine.id).id != task.id


def test_what_waited_in_a_restored_database_does_not_run(chat):
    routine = add_routine(chat, overlap="queue")
    ring(routine), ring(routine)
    sql("UPDATE firings SET requested_in = 'another'")

    end(tasks_of(routine)[0])
    firing.tick()

    assert states(routine) == ["ended", "skipped"]


def test_it_goes_with_its_agent_and_its_timer_with_it(chat, hosts):
    routine = add_routine(chat)
    ring(routine)
    agents.delete(USER, chat.agent_id, "reviewer")
    hosts.settle()
    agents.finish_deletions()

    ring(routine)

    assert sql("SELECT FROM routines UNION ALL SELECT FROM timers WHERE kind = 'routine'") == []


def test_a_locked_routine_holds_up_neither_the_tick_nor_its_own_task_for_good(chat):
    routine = add_routine(chat)

    with transaction() as db:
        routine_rules.lock(db, routine.id)
        ring(routine)
        assert firings_of(routine) == []
    firing.tick()

    assert states(routine) == ["started"]


@pytest.mark.slow
def test_with_two_schedules_and_one_killed_in_the_act_each_due_time_makes_one_task(chat, servers):
    chats.stop(USER, chat.id)  # so that no collector has a say in the tasks' states
    routines = [add_routine(chat, f"routine {number}") for number in range(10)]
    environment = {
        "PATH": os.environ["PATH"],
        "GENIE_HOME": str(servers),
        "GENIE_TICK_SECONDS": "0.05",
    }
    schedules = [
        subprocess.Popen([GENIECTL, "schedule"], env=environment | {"PGAPPNAME": str(number)})
        for number in range(2)
    ]

    def end_all_tasks():
        sql("UPDATE turns SET state = 'done', stage = 'collected'")
        sql("UPDATE tasks SET state = 'done'")

    def make_all_due():
        for routine in routines:
            make_due(routine)

    def all_have(count):
        return all(len(tasks_of(routine)) >= count for routine in routines)

    try:
        connected = """SELECT DISTINCT application_name FROM pg_stat_activity
                       WHERE application_name IN ('0', '1')"""
        wait_for(lambda: len(sql(connected)) == 2, "both schedules")
        for count in (1, 2, 3):
            end_all_tasks(), make_all_due()
            wait_for(lambda count=count: all_have(count), "the tasks")
        # One of them has moved the timer and stored the firing, and waits to store the turn.
        end_all_tasks()
        with transaction() as db:
            db.execute("LOCK turns IN SHARE MODE")
            make_all_due()
            stuck = """SELECT application_name FROM pg_stat_activity
                       WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT INTO turns%%'"""
            [(name,), *_] = wait_for(lambda: sql(stuck), "a schedule to be in the act")
            schedules[int(name)].kill()
        wait_for(lambda: all_have(4), "the tasks")
        end_all_tasks(), make_all_due()
        wait_for(lambda: all_have(5), "the tasks")
    finally:
        for schedule in schedules:
            schedule.kill()
            schedule.wait()

    assert [len(firings_of(routine)) for routine in routines] == [5] * 10
    assert len(sql("SELECT FROM tasks")) == 50
