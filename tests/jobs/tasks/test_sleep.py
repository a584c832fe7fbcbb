"""When a Genie falls asleep and what wakes it, with the hosts and the Genie's answers scripted."""

from types import SimpleNamespace

import pytest

from fleet.errors import BusyError, FleetError, ForbiddenError
from fleet.genies import client as genie_client
from fleet.genies.probes import Health, Probe
from fleet.store import incidents, overview, transitions, turns
from jobs.actions import agents, backups, chats
from jobs.actions import tasks as actions
from jobs.actions.people import sharing
from jobs.collector import rounds
from jobs.playguard import alerts, sleep, sweep
from jobs.work import converge
from tests.support.records import (
    DEPLOYED,
    USER,
    add_marquee,
    add_user,
    at_once,
    do,
    edit_agent,
    fresh,
    kinds,
    running_chat,
    sql,
)
from tests.support.scripted_hosts import temporary
from tests.support.tasks import changes, end, hand_over, now, working


@pytest.fixture
def chat(marquee):
    started = running_chat(marquee, sleep_after_minutes=10, git_url="https://git.test/a/b")
    return do(transitions.set_volume, started, "volume")


@pytest.fixture(autouse=True)
def inside(monkeypatch):
    """What the Genie says when it is asked to fall asleep, and what Traefik says of it."""
    state = SimpleNamespace(agrees=True, status=None)
    monkeypatch.setattr(genie_client, "agrees_to_sleep", lambda *_: state.agrees)
    monkeypatch.setattr(genie_client, "activity", lambda *_: genie_client.Activity(state="idle"))
    monkeypatch.setattr(converge, "probe", lambda _: Probe(Health.UNREACHABLE, status=state.status))
    return state


@pytest.fixture
def sleeper(chat, hosts):
    idle_for(chat, 601)
    hosts.settle()
    return fresh(chat)


def idle_for(chat, seconds):
    activity = genie_client.Activity(state="idle", idle_seconds=seconds)
    return sleep.consider(do(overview.get, chat.id), activity)


def test_it_is_stopped_once_its_minutes_are_over_and_is_still_wanted(chat, hosts):
    idle_for(chat, 599)
    assert fresh(chat) == chat

    idle_for(chat, 601)
    assert (fresh(chat).condition, fresh(chat).status) == ("stopping", "running")
    hosts.settle()

    asleep = fresh(chat)
    assert (asleep.status, asleep.condition, asleep.wanted) == ("stopped", "asleep", "run")
    assert (hosts.playbooks, "asleep" in asleep.summary) == (["stop"], True)
    assert f"/genies/{chat.id}" in str(hosts.plays[0].variables["genie_chat_job"]["asleep_link"])


def test_sleep_is_opt_in_and_an_image_that_cannot_tell_says_so(marquee, chat):
    other = running_chat(marquee, "other")

    assert (idle_for(other, 10**6), fresh(other).asleep) == ([], False)
    assert "newer runtime image" in idle_for(chat, None)[0]
    assert not fresh(chat).asleep


REASONS_TO_STAY = {
    "a task": lambda chat: working(hand_over(chat)),
    "an approval": lambda chat: working(hand_over(chat), "rm -r"),
    "a push": lambda chat: actions.publish(USER, end(hand_over(chat), changes=changes("a")).id),
    "a backup": lambda chat: backups.back_up(USER, chat.id),
    "a ticket": lambda chat: sharing.enter(USER, chat.id, "shell"),
    "an edit": lambda chat: edit_agent(chat, env={"A": "1"}),
    "no way back": lambda chat: sql("UPDATE marquees SET ssh_problem = 'Refused.'"),
    "no funds": lambda chat: sql("UPDATE marquees SET funded = false"),
    "an expired key": lambda chat: sql("UPDATE agents SET status = 'expired'"),
}


@pytest.mark.parametrize("reason", REASONS_TO_STAY)
def test_it_stays_awake_whatever_the_genie_says(chat, reason):
    REASONS_TO_STAY[reason](chat)

    idle_for(chat, 10**6)

    assert not fresh(chat).asleep


@pytest.mark.parametrize("agrees", [False, None])
def test_the_stop_is_taken_back_unless_the_genie_agrees_last_of_all(chat, hosts, inside, agrees):
    idle_for(chat, 601)
    inside.agrees = agrees

    hosts.settle()

    assert (hosts.playbooks, fresh(chat).condition, fresh(chat).settled) == ([], "running", True)
    assert kinds(chat)[-1] == "stayed-awake"


def test_a_stop_that_failed_halfway_is_finished(chat, hosts, inside):
    hosts.script["stop"] = [temporary()]
    idle_for(chat, 601)
    hosts.next_round()
    inside.agrees, inside.status = None, 404

    hosts.settle()

    assert (hosts.playbooks, fresh(chat).condition) == (["stop", "stop"], "asleep")


def test_an_edit_as_it_falls_asleep_is_applied_even_if_it_stays_awake(chat, hosts, inside):
    idle_for(chat, 601)
    inside.agrees = False

    edit_agent(chat, env={"SEASON": "winter"})
    hosts.settle()

    assert (hosts.playbooks, hosts.plays[0].genie.env) == (["deploy"], {"SEASON": "winter"})


@pytest.mark.parametrize("moment", ["before the stop", "during the stop", "after the stop"])
def test_a_task_that_arrives_as_it_falls_asleep_gets_a_genie(chat, hosts, moment):
    handed = []
    idle_for(chat, 601)
    if moment == "during the stop":
        hosts.script["stop"] = [lambda: handed.append(hand_over(chat))]
    if moment != "before the stop":
        hosts.next_round()
    [task] = handed or [hand_over(chat)]
    assert (now(task).state, do(turns.last, task.id).stage) == ("queued", "stored")

    hosts.settle()
    rounds.tend_the_queue()

    assert (hosts.playbooks[-1], fresh(chat).condition) == ("deploy", "running")
    assert do(turns.last, task.id).stage == "sent"


def test_a_task_and_the_sleep_at_the_same_moment_never_leave_the_task_with_a_sleeper(marquee):
    for number in range(15):
        chat = running_chat(marquee, f"agent {number}", sleep_after_minutes=1)

        at_once(lambda act, chat=chat: act(chat), [hand_over, lambda each: idle_for(each, 61)])

        assert not fresh(chat).asleep


WAKERS = {
    "a task": hand_over,
    "a task for this Genie": lambda chat: hand_over(chat, pinned=True),
    "an ask": lambda chat: actions.ask(USER, chat.id, actions.message(text="Hi")),
    "opening": lambda chat: chats.wake(USER, chat.id),
    "a start": lambda chat: chats.start(USER, chat.agent_id),
    "turning sleep off": lambda chat: edit_agent(chat, fields={"sleep_after_minutes": 0}),
}


@pytest.mark.parametrize("waker", WAKERS)
def test_what_wakes_it(sleeper, hosts, waker):
    WAKERS[waker](sleeper)
    rounds.tend_the_queue()
    hosts.settle()

    assert (hosts.playbooks, fresh(sleeper).condition) == (["stop", "deploy"], "running")
    assert sql("SELECT FROM tasks WHERE state <> 'queued'") == []


def test_a_pull_request_that_is_asked_for_later_wakes_it(chat, hosts):
    task = end(hand_over(chat), changes=changes("a"))
    idle_for(chat, 601)
    hosts.settle()

    actions.publish(USER, task.id)
    rounds.tend_the_queue()

    assert (hosts.playbooks, fresh(chat).status) == (["stop"], "pending")


def test_a_stream_wakes_it_and_is_told_to_come_again_but_a_viewer_wakes_nothing(sleeper):
    with pytest.raises(ForbiddenError):
        chats.wake(add_user("viewer", "viewer").actor, sleeper.id)
    assert fresh(sleeper) == sleeper

    with pytest.raises(BusyError, match="is waking"):
        sharing.enter(USER, sleeper.id, "shell")

    assert fresh(sleeper).status == "pending"


def test_neither_playguard_nor_an_edit_nor_a_backup_wakes_it(sleeper, hosts):
    sql("UPDATE chats SET started_at = now() - interval '1 day'")

    for _ in range(4):
        sweep.sweep()
        alerts.review()
    edit_agent(sleeper, env={"SEASON": "winter"})
    backups.back_up(USER, sleeper.id)
    hosts.settle()

    assert (hosts.playbooks, fresh(sleeper).condition) == (["stop", "backup"], "asleep")
    assert [each for each in do(incidents.open_ones) if each.subject_id == sleeper.id] == []


def test_a_lost_key_is_wiped_from_a_sleeper_which_sleeps_on(sleeper, hosts):
    sql("UPDATE chats SET forget_credentials = true, generation = generation + 1")

    hosts.settle()

    assert (hosts.playbooks, fresh(sleeper).condition) == (["stop", "stop"], "asleep")


@pytest.mark.parametrize("how", ["stop", "revoke"])
def test_after_a_stop_nothing_but_a_start_wakes_it(sleeper, hosts, how):
    chats.stop(USER, sleeper.id) if how == "stop" else agents.revoke(USER, sleeper.agent_id)
    hosts.settle()

    chats.wake(USER, sleeper.id)
    with pytest.raises(FleetError):
        actions.ask(USER, sleeper.id, actions.message(text="Hi"))
    if how == "stop":
        assert "Waiting for a start" in hand_over(sleeper).detail
    hosts.settle()

    assert (hosts.playbooks, fresh(sleeper).condition) == (["stop", "stop"], "stopped")
    assert "asleep_link" not in hosts.plays[-1].variables["genie_chat_job"]


def test_a_sleeper_is_woken_only_once_the_genies_that_run_are_full(sleeper):
    started = chats.start(USER, sleeper.agent_id, add_marquee("mq2").id).chat
    do(transitions.mark_running, started, DEPLOYED, "image")

    hand_over(sleeper), hand_over(sleeper)
    assert fresh(sleeper).asleep

    assert hand_over(sleeper).detail == "Waking its Genie on mq1."
    assert fresh(sleeper).status == "pending"
