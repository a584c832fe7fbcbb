"""The course of a turn, from the action through the collector to the real runtime and back."""

import json
import tracemalloc
from pathlib import Path

import pytest

from fleet.errors import FleetError
from fleet.store import overview, tasks, transitions, turns
from fleet.support import web
from jobs.actions import chats
from jobs.actions import tasks as actions
from jobs.collector import adoption, chores, following
from lab.shell import wait_for
from runtime.genie.tasks import records
from tests.support.records import API_KEY, USER, at_once, do, fresh, sql
from tests.support.tasks import (
    decide,
    hand_over,
    now,
    patch,
    reply,
    requests,
    result,
    story,
    transcript,
)

pytestmark = pytest.mark.slow


def test_a_turn_is_recorded_and_a_reply_goes_on_in_its_conversation_and_folder(running, local):
    chat = running(check_command="cat note; exit 3")

    task = local.until(hand_over(chat, "say First.\nrun echo one >note\nsay Done."), "done")

    assert [kind for kind, _ in story(task)] == ["prompt", "text", "tool", "text", "end"]
    assert (result(task).reply, result(task).check_status) == ("Done.", 3)
    assert result(task).check_output == "one"

    task = local.until(reply(task, "run echo two >>note\nrecall"), "done")

    assert "say First." in result(task).reply
    assert "A replay" not in str(story(task))
    assert patch(task).endswith("@@ -0,0 +1,2 @@\n+one\n+two\n")


@pytest.mark.parametrize(
    ("prompt", "fields", "reason"),
    [
        ("crash", {}, "The CLI ended in the middle of its turn. Out of oil."),
        ("stop max_tokens", {}, "The model reached its limit of tokens."),
        ("hang", {"turn_minutes": 0.03}, "It reached its time limit of 0.03 minutes."),
    ],
)
def test_a_failure_has_its_reason_and_keeps_the_files(running, local, prompt, fields, reason):
    task = local.until(hand_over(running(**fields), f"edit kept yes\n{prompt}"), "failed")

    assert task.detail == reason
    assert prompt == "hang" or "+yes" in patch(task)  # a busy machine may not get that far in time


def test_a_cancel_ends_the_turn_and_all_that_it_started(running, local):
    chat = running()
    task = hand_over(chat, "run setsid sleep 300 >/dev/null 2>&1 & echo $! >pid\nhang")
    pid = local.work_folder(task) / "pid"
    wait_for(lambda: local.collect() or (pid.exists() and pid.read_text()), "the command")

    actions.cancel(USER, task.id)

    assert local.until(task, "cancelled").detail == "Cancelled by test."
    status = Path(f"/proc/{pid.read_text().strip()}/cmdline")
    wait_for(lambda: not (status.exists() and status.read_text()), "its process to end")
    assert local.until(reply(task, "say Again"), "done")


def test_under_ask_nothing_runs_unasked_in_a_new_or_a_resumed_conversation(running, local):
    task = hand_over(running(approval="ask"), "run touch one")
    for name in ("one", "two"):
        local.until(task, "waiting")
        assert not (local.work_folder(task) / name).exists()
        assert decide(task, "allow")["text"] == f"touch {name}"
        local.until(task, "done")
        assert (local.work_folder(task) / name).exists()
        reply(task, "run touch two")


def test_a_denial_runs_nothing_and_its_note_is_the_next_thing_that_the_model_hears(running, local):
    task = local.until(hand_over(running(), "run touch no\nhang", approval="ask"), "waiting")

    decide(task, "deny", "recall")

    local.until(task, "done")
    assert result(task).reply.endswith("<denied>touch no</denied>\nrecall")
    assert result(task).files == []


def test_allowing_for_the_task_covers_that_very_command_in_that_task_alone(running, local):
    chat = running(approval="ask")
    task = local.until(hand_over(chat, "run echo a >>n\nrun echo a >>n\nrun echo b >>n"), "waiting")

    decide(task, "allow-task")

    assert decide(local.until(task, "waiting"), "deny")["text"] == "echo b >>n"
    local.until(reply(local.until(task, "done"), "run echo a >>n"), "done")
    assert (local.work_folder(task) / "n").read_text() == "a\na\na\n"
    local.until(hand_over(chat, "run echo a >>n"), "waiting")


def test_edits_mode_asks_for_all_but_plain_edits_inside_the_folder(running, local, tmp_path):
    asked = ["run true", "edit ../outside x", "edit link/through x", "edit .mcp.json x"]
    chat = running(approval="edits")
    task = local.until(hand_over(chat, "edit plain x"), "done")
    (local.work_folder(task) / "link").symlink_to(tmp_path)

    reply(task, "\n".join(asked))

    denied = [decide(local.until(task, "waiting"), "deny")["title"] for _ in asked]
    assert denied == [line.split()[1] for line in asked]
    local.until(task, "done")
    assert [each["path"] for each in result(task).files] == ["link", "plain"]


def test_a_request_shows_hidden_characters_and_takes_one_answer(running, local):
    task = local.until(hand_over(running(approval="ask"), "run echo \x1b[2Ka\u202eb"), "waiting")
    [request] = requests(task)

    def answer(decision):
        try:
            return actions.answer(USER, task.id, request["id"], decision, "") and decision
        except FleetError as error:
            return str(error)

    said = at_once(answer, ["allow", "deny"])

    assert request["text"] == r"echo \x1b[2Ka\u202eb"
    assert sorted(said)[0] == "Nothing was done about that request: test has answered it."
    local.until(task, "done")
    assert [each.status for each in transcript(task) if each.kind == "answer"] == sorted(said)[1:]
    assert "no longer waits" in answer("allow")


def test_a_question_waits_for_its_answer(running, local):
    task = local.until(hand_over(running(), "question Which colour?"), "waiting")

    with pytest.raises(FleetError, match="takes an answer"):
        decide(task, "allow")
    assert decide(task, "answer", "Blue")["text"] == "Which colour?\n- Yes"

    local.until(task, "done")
    assert json.loads(result(task).reply) == {"action": "accept", "content": {"b": "Blue"}}


def test_a_secret_is_stored_nowhere_also_when_it_comes_in_pieces(running, local):
    chat = running(env={"CANARY": "canary-in-the-mine"}, check_command="echo $CANARY")
    orders = ["run echo $CANARY $ANTHROPIC_API_KEY | tee $CANARY", "spell canary-in-the-mine"]

    task = local.until(hand_over(chat, "\n".join(orders)), "done")

    assert result(task).reply == result(task).check_output == "[redacted]"
    assert "+[redacted] [redacted]" in patch(task)
    tables = ("tasks", "turns", "task_events", "task_results", "events", "deliveries")
    stored = str([sql(f"SELECT t::text FROM {table} t") for table in tables])
    stored += "".join(path.read_text() for path in local.folder.glob("records/tasks/*/*.*"))
    assert not [part for part in ("canary-in", "-the-mine", API_KEY[-20:]) if part in stored]


def test_a_killed_genie_interrupts_its_turn_which_never_runs_again_by_itself(running, local):
    chat = running()
    task = hand_over(chat, "run echo once >>effect\nhang")
    wait_for(lambda: local.collect() or "completed" in str(transcript(task)), "the command")

    local.kill()
    local.collect()
    assert (now(task).state, "has not answered since" in now(task).detail) == ("working", True)
    local.start(chat)

    assert "+once" in patch(local.until(task, "interrupted"))
    local.until(reply(task, "recall"), "done")
    assert result(task).reply.count("run echo once") == 1
    assert (local.work_folder(task) / "effect").read_text() == "once\n"


def test_a_lost_answer_and_two_collectors_start_and_store_a_turn_once(running, local):
    chat = running()
    task = hand_over(chat, "run echo once >>effect\nspell One, two")
    turn = do(turns.last, task.id)

    def follow(loses_answers):
        link = do(chores.link_to, do(overview.get, chat.id))
        if loses_answers:
            sync = link.sync
            link.sync = lambda *asked: sync(*asked) and 1 / 0
            with pytest.raises(ZeroDivisionError):
                following.step(turn.id, chat.id, link)
        while not loses_answers and following.step(turn.id, chat.id, link):
            pass
        link.close()

    follow(loses_answers=True)
    at_once(follow, [False] * 3)

    assert story(task)[1:] == [("tool", "echo once >>effect"), ("text", "One, two"), ("end", "")]
    assert (local.work_folder(task) / "effect").read_text() == "once\n"


def test_a_turn_that_ended_just_before_a_stop_turns_out_done(running, local, hosts):
    chat = running()
    task = local.until(hand_over(chat, "spell Just in time"), "working")
    wait_for(lambda: not local.desk.open_turns, "its end")

    hosts.run(chats.stop(USER, chat.id))
    local.collect()
    assert (now(task).state, now(task).detail) == ("interrupted", "Its Genie was stopped.")
    hosts.run(chats.start(USER, chat.agent_id).chat)

    assert result(local.until(task, "done")).reply == "Just in time"


def test_a_turn_that_was_sent_to_other_data_is_not_sent_again_but_a_reply_brings_it(running, local):
    chat = running()
    task = hand_over(chat, "run touch never")
    do(transitions.set_volume, fresh(chat), "a restored volume")

    assert local.until(task, "interrupted").detail == "Its Genie has no record of this turn."

    local.until(reply(task, "recall"), "done")
    assert "run touch never\n</earlier-message>" in result(task).reply


def test_a_report_that_cannot_be_read_fails_the_turn_and_frees_its_place(running, local):
    task = hand_over(running())
    records.write(
        records.TurnFiles(str(task.id), str(do(turns.last, task.id).id)).end, {"state": 1}
    )

    assert local.until(task, "failed").detail == "Its Genie sent a report that cannot be read."


def test_a_conversation_that_the_cli_has_lost_begins_again_with_the_prompts(running, local):
    task = local.until(hand_over(running(), "say One"), "done")
    for session in (local.folder / "sessions").iterdir():
        session.unlink()

    local.until(reply(task, "recall"), "done")

    assert "say One\n</earlier-message>" in result(task).reply
    assert "note" in dict(story(task))


@pytest.mark.parametrize("order", ["flood 50", "line 50"])
def test_fifty_megabytes_of_output_keep_memory_flat_and_the_reply_still_arrives(
    running, local, order
):
    chat = running()
    local.until(hand_over(chat), "done")  # for its imports
    tracemalloc.start()
    try:
        task = local.until(hand_over(chat, f"{order}\nrun true\nsay The end."), "done")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 30_000_000
    assert sql("SELECT sum(length(text)) FROM task_events")[0][0] < 10_000_000
    assert result(task).reply == story(task)[-2][1] == "The end."
    assert ("cut" in dict(story(task))) == (order == "flood 50")


def test_asks_take_turns_and_one_that_went_straight_to_the_genie_is_listed(running, local):
    chat = running()
    asked = [actions.ask(USER, chat.id, actions.message(text=text)) for text in "ab"]
    assert asked[1].detail == "Waiting for the asks before it."
    assert [result(local.until(each, "done")).reply for each in asked] == ["a", "b"]

    url = f"{local.endpoint.url}/api/agent/send-message"
    direct = web.request("POST", url, timeout=(9, 60), json={"text": "c"}).json()
    unlisted = local.desk.unlisted(50)
    for _ in range(2):
        adoption.adopt(do(overview.get, chat.id), unlisted)

    task = local.until(do(tasks.get, direct["task"]), "done")
    assert (direct["reply"], story(task)) == ("c", [("prompt", "c"), ("text", "c"), ("end", "")])
    assert local.desk.unlisted(50) == {}
    with pytest.raises(FleetError, match="That is an ask"):
        reply(task, "More")
