import pytest
import redis

from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.genies import slots
from fleet.store import chats as stored
from fleet.store import healing, overview, transitions
from jobs.actions import chats
from jobs.queue import queues, reachability, schedule
from jobs.work import converge
from tests.support.records import (
    DEPLOYED,
    USER,
    add_agent,
    add_marquee,
    at_once,
    do,
    edit_agent,
    fresh,
    kinds,
    pending_chat,
    running_chat,
    sql,
)


def queued_chats(queue="chats"):
    return [job.args[0] for job in queues.queue(queue).jobs if "converge" in job.func_name]


def test_a_start_warns_once_the_marquees_memory_is_overcommitted(marquee):
    sql("UPDATE marquees SET memory_mb = 8192")

    notices = [chats.start(USER, add_agent(name).id, marquee.id).notice for name in "abc"]

    assert notices[:2] == ["", ""]
    assert "its Genies may use 12,288 MB, and it has 8,192 MB" in notices[2]


def test_starting_again_changes_and_enqueues_nothing(marquee):
    chat = pending_chat(marquee)

    again = chats.start(USER, chat.agent_id).chat
    schedule.tick()

    assert (again, kinds(chat)) == (chat, ["start"])
    assert queued_chats() == [str(chat.id)]


def test_owed_work_is_enqueued_again_after_redis_loses_everything(marquee):
    pending, drifted, stopping, _settled = (
        pending_chat(marquee, "a"),
        *(running_chat(marquee, name) for name in "bcd"),
    )
    edit_agent(drifted, env={"A": "1"})
    sql("UPDATE chats SET next_try_at = NULL")
    chats.stop(USER, stopping.id)

    queues.redis().flushall()
    schedule.tick()

    assert sorted(queued_chats()) == sorted(str(chat.id) for chat in (pending, drifted))
    assert queued_chats("teardowns") == [str(stopping.id)]


def test_a_stop_leaves_the_queue_of_deploys_and_a_repair_goes_ahead_in_it(marquee):
    broken = running_chat(marquee, "broken")
    queues.redis().flushall()
    first, stopped = pending_chat(marquee, "a"), pending_chat(marquee, "b")

    chats.stop(USER, stopped.id)
    do(healing.stamp_recovery, broken, "Its container was missing.", False, "")
    schedule.tick()

    assert queued_chats("teardowns") == [str(stopped.id)]
    assert queued_chats() == [str(broken.id), str(first.id)]
    chats.start(USER, stopped.agent_id)
    assert (queued_chats("teardowns"), queued_chats()[-1]) == ([], str(stopped.id))


@pytest.mark.parametrize(("setup", "status"), [("pending", "pending"), ("ready", "error")])
def test_a_deploy_that_comes_before_its_marquees_setup_is_tried_again(marquee, setup, status):
    chat = pending_chat(marquee)
    sql("UPDATE marquees SET setup = %s", setup)
    failure = Outcome(result="terminal", cause="not-set-up", reason="No Traefik yet.")

    do(converge._record, do(overview.get, chat.id), failure)

    assert fresh(chat).status == status


def test_a_redis_error_inside_a_deploy_is_temporary(marquee, monkeypatch):
    chat = pending_chat(marquee)

    def fail(marquee_id):
        raise redis.ConnectionError("Connection closed by server.")

    monkeypatch.setattr(reachability, "state", fail)
    converge.converge(str(chat.id))

    assert (fresh(chat).status, fresh(chat).attempts) == ("pending", 1)


def test_a_new_chat_takes_the_lowest_free_slot(marquee):
    first, _second = pending_chat(marquee, "a"), pending_chat(marquee, "b")
    sql("DELETE FROM chats WHERE id = %s", first.id)

    assert [pending_chat(marquee, name).project for name in "cd"] == [
        "genie-aladdin",
        "genie-genie",
    ]


def test_thirty_agents_at_once_all_get_a_slot(marquee):
    agents = [add_agent(str(number)) for number in range(30)]

    started = at_once(lambda agent: chats.start(USER, agent.id, marquee.id).chat, agents)

    assert sorted(chat.slot for chat in started) == list(range(30))


def test_a_start_that_loses_the_race_for_a_slot_many_times_still_gets_one(marquee, monkeypatch):
    rivals, free_slot = [add_agent(str(number)) for number in range(12)], stored.free_slot

    def overtaken(db, marquee_id):
        slot = free_slot(db, marquee_id)
        if rivals:
            with monkeypatch.context() as undisturbed:
                undisturbed.setattr(stored, "free_slot", free_slot)
                chats.start(USER, rivals.pop().id, marquee_id)
        return slot

    monkeypatch.setattr(stored, "free_slot", overtaken)

    assert pending_chat(marquee).slot == 12


def test_a_full_marquee_says_so(marquee, monkeypatch):
    monkeypatch.setattr(slots, "NAMES", slots.NAMES[:1])
    pending_chat(marquee, "a")

    with pytest.raises(FleetError, match="no free slot"):
        pending_chat(marquee, "b")


def test_with_no_marquee_named_the_live_chat_is_the_one(marquee):
    other, agent = add_marquee("mq2"), add_agent()
    with pytest.raises(FleetError, match="Name the Marquee"):
        chats.start(USER, agent.id)

    chat = chats.start(USER, agent.id, other.id).chat

    assert chats.start(USER, agent.id).chat == chat


@pytest.mark.parametrize(
    "unusable", ["status = 'revoked'", "status = 'expired'", "expires_at = now()"]
)
def test_an_unusable_agent_neither_starts_nor_restarts(marquee, unusable):
    chat = running_chat(marquee)
    sql(f"UPDATE agents SET {unusable}")

    with pytest.raises(FleetError, match="not authenticated"):
        chats.start(USER, chat.agent_id)
    with pytest.raises(FleetError, match="not authenticated"):
        chats.restart(USER, chat.id)
    assert fresh(chat) == chat


def test_a_start_cancels_an_owed_stop(marquee):
    stopping = chats.stop(USER, running_chat(marquee).id)

    chats.start(USER, stopping.agent_id)

    assert do(transitions.mark_stopped, stopping) is None
    assert fresh(stopping).playbook == "deploy"


@pytest.mark.parametrize("late", [transitions.mark_failed, transitions.mark_retrying])
def test_a_failure_that_arrives_after_success_changes_nothing(marquee, late):
    read_by_both = pending_chat(marquee)
    running = do(transitions.mark_running, read_by_both, DEPLOYED, "image")

    assert do(late, read_by_both, Outcome(reason="late")) is None
    assert fresh(running) == running


def test_the_same_failure_again_adds_no_event_and_waits_longer(marquee):
    chat, failure = pending_chat(marquee), Outcome(reason="no route")

    tries = [do(transitions.mark_retrying, fresh(chat), failure).next_try_at for _ in range(3)]

    assert kinds(chat) == ["start", "retrying"]
    assert (tries[2] - tries[0]).total_seconds() > 9
    assert do(stored.due) == []
