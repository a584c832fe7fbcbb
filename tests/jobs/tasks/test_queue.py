"""Where tasks go, what waits for them, and who may do what. No runtime takes part."""

from datetime import timedelta

import pytest

from fleet.errors import ConsentError, FleetError, ForbiddenError, NotFoundError
from fleet.genies import client as genie_client
from fleet.genies.probes import Health, Probe
from fleet.store import agents as stored_agents
from fleet.store import events, tasks, transitions, turns
from jobs.actions import agents, backups, chats, marquees
from jobs.actions import tasks as actions
from jobs.actions.people import sharing
from jobs.collector import rounds
from jobs.playguard import backup_schedule
from jobs.work import converge
from tests.support.records import (
    DEPLOYED,
    USER,
    add_agent,
    add_marquee,
    add_user,
    at_once,
    do,
    edit_agent,
    fresh,
    running_chat,
    sql,
)
from tests.support.tasks import end, hand_over, now, reply, story, working


@pytest.fixture
def chat(marquee):
    return do(transitions.set_volume, running_chat(marquee), "volume")


@pytest.fixture
def says(monkeypatch):
    """Sets what every Genie answers when it is asked what it does."""

    def say(state, status=None, **more):
        activity = genie_client.Activity(state=state, **more)
        monkeypatch.setattr(genie_client, "activity", lambda *_: activity)
        monkeypatch.setattr(converge, "probe", lambda _: Probe(Health.UNREACHABLE, status=status))

    return say


def test_tasks_go_to_the_least_busy_genie_in_their_order_and_the_others_say_why(chat):
    started = chats.start(USER, chat.agent_id, add_marquee("mq2").id).chat
    other = do(transitions.mark_running, started, DEPLOYED, "image")

    handed = [hand_over(chat) for _ in range(6)]

    assert [each.chat_id for each in handed] == [chat.id, other.id] * 2 + [None] * 2
    assert handed[5].detail == "Waiting for a free place: mq1 and mq2 each run 2 at once."
    end(handed[1])
    at_once(lambda _: rounds.tend_the_queue(), range(4))
    assert [now(each).chat_id for each in handed[4:]] == [other.id, None]


def test_a_task_starts_a_stopped_genie_only_if_asked_to(chat, hosts):
    hosts.run(chats.stop(USER, chat.id))

    task = hand_over(chat)
    assert task.detail == "Waiting for a start: its Genie on mq1 is stopped."
    assert fresh(chat).wanted == "stop"

    assert hand_over(chat, start=True).detail == "Waiting for its Genie on mq1 to start."
    hosts.run(chat)
    rounds.tend_the_queue()
    assert do(turns.last, task.id).stage == "sent"


def test_a_repeat_with_the_same_key_is_the_same_task_or_turn(chat):
    first, *repeats = at_once(lambda _: hand_over(chat, key="k"), range(3))

    assert {each.id for each in repeats} == {first.id}
    with pytest.raises(FleetError, match="used for another request"):
        hand_over(chat, "Something else", key="k")
    end(first)
    assert [reply(first, "More", key="r").turn for _ in range(2)] == [2, 2]
    with pytest.raises(FleetError, match="while it is queued"):
        reply(first, "More")


@pytest.mark.parametrize(
    ("fields", "given", "refusal"),
    [
        ({}, {"text": " \n"}, "Say what it should do"),
        ({}, {"text": "é" * 600_000}, "larger than 1 MB"),
        ({}, {"text": "a\0b"}, "NUL"),
        ({}, {"approval": "edits"}, "only be stricter"),
        ({}, {"pull_request": True}, "needs a repository"),
        ({"git_url": "https://git.test/a/b"}, {"base": "--upload-pack=x"}, "no branch's name"),
        ({"provider": "cursor"}, {}, "Cursor has no tasks"),
        ({"auth": "oauth", "oauth_token": "token"}, {}, "need an API key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_run_is_refused_and_not_stored(marquee, fields, given, refusal):
    with pytest.raises(FleetError, match=refusal):
        hand_over(running_chat(marquee, **fields), **given)

    assert sql("SELECT FROM tasks") == []


def test_an_agent_queues_a_thousand_tasks_and_no_more(chat):
    query = """INSERT INTO tasks (agent_id, kind, title, author)
               SELECT %s, 'task', '', '' FROM generate_series(1, 999)"""
    sql(query, chat.agent_id)
    hand_over(chat)

    with pytest.raises(FleetError, match="has 1,000 queued tasks"):
        hand_over(chat)


def test_after_a_restore_of_the_database_a_queued_task_waits_for_a_person(chat, hosts):
    hosts.run(chats.stop(USER, chat.id))
    task = hand_over(chat)
    sql("UPDATE turns SET requested_in = 'the original'")

    rounds.tend_the_queue()

    assert (now(task).state, "may have run already" in now(task).detail) == ("interrupted", True)
    assert actions.cancel(USER, task.id).state == "cancelled"


def test_a_change_waits_for_a_task_past_its_own_patience_and_new_tasks_for_the_change(
    chat, hosts, says
):
    task = working(hand_over(chat))
    edit_agent(chat, env={"SEASON": "winter"})
    sql("UPDATE chats SET drift_since = now() - interval '3 hours'")

    for state in ("waiting", "silent"):
        says(state)
        hosts.next_round()
        assert fresh(chat).detail == f"A change is waiting for the task {task.short_id} to end."
    later = hand_over(chat)
    assert later.detail == "Waiting for a change to be applied to its Genie on mq1."

    end(task)
    says("waiting")  # only its terminal, for which three hours are too long
    hosts.next_round()
    rounds.tend_the_queue()
    assert (hosts.playbooks, now(later).chat_id) == (["deploy"], chat.id)


def test_a_change_does_not_wait_for_the_task_of_a_container_that_is_gone(chat, hosts, says):
    working(hand_over(chat))
    edit_agent(chat, env={"SEASON": "winter"})
    says("silent", status=502)

    hosts.next_round()

    assert hosts.playbooks == ["deploy"]


def test_a_scheduled_backup_says_once_which_task_it_waits_for(chat, says):
    edit_agent(chat, fields={"backup_hours": 1})
    task = working(hand_over(chat))
    edit_agent(chat, env={"SEASON": "winter"})  # a change that waits too must not hide it
    says("waiting")

    for _ in range(2):
        backup_schedule.request_due()
        sql("UPDATE timers SET due_at = now()")

    said = [each.detail for each in do(events.latest, chat.id) if "backup" in each.kind]
    assert said == [f"It waits for the task {task.short_id}."]
    sql("UPDATE chats SET started_at = now() - interval '1 hour'")
    backup_schedule.request_due()
    assert sql("SELECT state FROM copies WHERE kind = 'backup'") == [("owed",)]


@pytest.mark.parametrize("action", ["stop", "restart", "revoke", "move"])
def test_what_would_interrupt_a_task_says_so_first_and_then_wins(chat, hosts, action):
    task, elsewhere = working(hand_over(chat)), add_marquee("mq2")
    act = {
        "stop": lambda agreed: chats.stop(USER, chat.id, agreed),
        "restart": lambda agreed: chats.restart(USER, chat.id, agreed),
        "revoke": lambda agreed: agents.revoke(USER, chat.agent_id, agreed),
        "move": lambda agreed: backups.move(USER, chat.id, elsewhere.id, agreed),
    }[action]
    warning = f"This interrupts the task {task.short_id}."

    with pytest.raises(ConsentError, match=warning):
        act([])
    assert not hosts.next_round()

    act([warning])
    assert hosts.next_round()
    hosts.settle()
    assert (now(task).chat_id != chat.id) == (action == "move")


def test_a_stop_keeps_what_is_queued_and_ends_an_ask_and_a_cancelled_task(chat, hosts):
    sent, cancelled = hand_over(chat), working(hand_over(chat))
    asks = [actions.ask(USER, chat.id, actions.message(text="Hi")) for _ in range(2)]
    assert "is still to confirm" in actions.cancel(USER, cancelled.id).detail

    hosts.run(chats.stop(USER, chat.id))
    rounds.tend_the_queue()

    states = [now(each).state for each in (sent, cancelled, *asks)]
    assert states == ["queued", "cancelled", "interrupted", "interrupted"]
    assert now(sent).detail == "Waiting for a start: its Genie on mq1 is stopped."
    assert do(turns.without_a_genie) == []


def test_a_cancel_from_before_a_reply_leaves_the_new_turn_alone(chat):
    task = reply(end(hand_over(chat)), "More")

    with pytest.raises(FleetError, match="another turn since"):
        actions.cancel(USER, task.id, 1)


def test_a_purge_removes_its_genies_tasks_once_the_host_confirms_it(chat, hosts):
    done = end(hand_over(chat))
    chats.purge(USER, chat.id, "reviewer")
    unplaced = hand_over(chat)
    with pytest.raises(FleetError, match="is being purged"):
        reply(done, "More")
    assert story(done)

    hosts.settle()

    assert sql("SELECT DISTINCT task_id FROM task_events") == [(unplaced.id,)]
    agents.delete(USER, chat.agent_id, "reviewer")
    hosts.settle()
    agents.finish_deletions()
    assert sql("SELECT FROM task_events UNION SELECT FROM tasks") == []


def test_a_removed_marquee_interrupts_its_tasks_and_a_reply_goes_on_elsewhere(chat, marquee):
    task = working(hand_over(chat))
    started = chats.start(USER, chat.agent_id, add_marquee("mq2").id).chat
    do(transitions.mark_running, started, DEPLOYED, "image")

    marquees.remove(USER, marquee.id, "mq1")

    assert (now(task).state, now(task).detail) == ("interrupted", "Its Marquee was removed.")
    assert reply(task, "Go on").chat_id == started.id


def test_whoever_loses_access_loses_their_queued_tasks_and_the_password(chat):
    mate = add_user("mate", "operator").actor
    with pytest.raises(ForbiddenError):
        hand_over(chat, by=mate)
    sharing.share(USER, chat.agent_id, ["mate"])
    *_, queued = (hand_over(chat, by=mate) for _ in range(3))

    sharing.share(USER, chat.agent_id, [])
    rounds.tend_the_queue()

    assert (now(queued).state, "lost access" in now(queued).detail) == ("cancelled", True)
    assert fresh(chat).password != chat.password


def test_a_teammate_discards_only_their_own_tasks(chat):
    mate = add_user("mate", "operator").actor
    sharing.share(USER, chat.agent_id, ["mate"])
    own, others = end(hand_over(chat, by=mate)), end(hand_over(chat))

    assert actions.discard(mate, own.id, "reviewer").chore == "discard"
    with pytest.raises(ForbiddenError):
        actions.discard(mate, others.id, "reviewer")


def test_old_transcripts_go_and_only_unpushed_work_keeps_its_row(chat):
    plain, unpushed, recent = (end(hand_over(chat)) for _ in range(3))
    still_open = hand_over(chat)
    sql("UPDATE tasks SET changed_files = 1 WHERE id = %s", unpushed.id)
    sql("UPDATE tasks SET changed_at = now() - interval '91 days' WHERE id <> %s", recent.id)

    do(tasks.prune, timedelta(days=90))

    with pytest.raises(NotFoundError):
        now(plain)
    assert (now(unpushed).is_expired, now(unpushed).title, story(unpushed)) == (True, "", [])
    assert story(recent) and story(still_open)


def test_waiting_done_and_failed_notify_once_and_quote_no_prompt(chat, configure, web):
    configure(webhook_url=f"{web.url}/hook", webhook_secret="a made-up secret of some length")
    task = working(hand_over(chat, "canary"), "touch canary")
    working(task, "touch canary")
    end(reply(end(task), "canary"), "failed", "canary")
    end(actions.ask(USER, chat.id, actions.message(text="Hi")))

    messages = [message for (message,) in sql("SELECT message FROM deliveries ORDER BY id")]

    assert [each["state"] for each in messages] == ["waiting", "done", "failed"]
    assert messages[0]["title"] == f"reviewer: task {task.short_id} needs you"
    assert "canary" not in str(messages)


def test_a_task_for_an_agent_with_no_genie_waits_for_a_start():
    agent = do(stored_agents.get, add_agent().id)

    task = actions.run(USER, agent.id, actions.message(text="Hi"), actions.terms()).task

    assert task.detail == "Waiting for a start: none of its Agent's Genies runs."
