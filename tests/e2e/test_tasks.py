"""Tasks in real Genies, with the real Claude Code and a real Gitea."""

import contextlib
import json
import subprocess
import time
import uuid

import psutil
import pytest
from playwright.sync_api import expect

from jobs.actions import backups, chats
from jobs.queue import queues
from lab.control_plane import GENIECTL
from lab.services.gitea import USER as OWNER
from lab.services.model import HOLD, PAUSE, PREFIX
from lab.shell import wait_for
from tests.support.browsing import press
from tests.support.marks import long
from tests.support.records import API_KEY, USER, edit_agent, fresh, runs_of, sql
from tests.support.tasks import decide, hand_over, now, patch, reply, result, story, transcript

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def repository(fleet):
    """The settings of an Agent with a new, private repository on the lab's Gitea."""
    url = fleet.lab.gitea.new_repository(f"r{uuid.uuid4().hex[:8]}")
    return {"git_url": url, "git_token": fleet.lab.gitea.token}


def on_gitea(fleet, repository, path):
    name = repository["git_url"].rpartition("/")[2].removesuffix(".git")
    return fleet.lab.gitea.call("GET", f"/repos/{OWNER}/{name}/{path}")


def test_from_a_phone_a_task_goes_from_its_prompt_to_a_pull_request(fleet, browser, repository):
    fleet.start(check_command="ls", env={"CANARY": "canary-in-the-mine"}, **repository)
    phone = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
    page = fleet.log_in(browser.new_context(**phone).new_page())
    page.get_by_role("link", name="Tasks").tap()
    page.get_by_role("link", name="Hand over a task").tap()
    command = f"printf '{MARKUP} {PAUSE}' | tee '{MARKUP}'; echo '' $CANARY"
    page.get_by_label("What should it do?").fill(f"Say hello\nrun the command: {command}")
    press(page, "Hand it over")

    expect(page.locator(".request pre")).to_contain_text(command)
    press(page, "Allow once")
    said = page.locator(".said-text")
    expect(said).to_contain_text(f"{PREFIX} {MARKUP}")
    expect(said).not_to_contain_text(PAUSE)  # the model has not got that far
    fleet.model.release.set()
    expect(said).to_contain_text(f"{PAUSE} [redacted]")
    expect(page.locator("#check")).to_contain_text("passed")

    page.get_by_role("link", name="Changes 1").tap()
    expect(page.locator(".file summary")).to_contain_text(MARKUP)
    expect(page.locator(".diff .added")).to_have_text(f"+{MARKUP} {PAUSE}")
    assert page.locator("#task img").count() == 0
    page.get_by_role("link", name="Conversation").tap()
    page.get_by_label("Reply").fill("Tidy up\nrun the command: rm README.md")
    press(page, "Send")
    page.get_by_label("Or say what to do instead").fill("write the file NOTES.md: Kept.")
    press(page, "Deny")
    expect(page.locator(".request .added").first).to_have_text("+Kept.")
    press(page, "Allow once")
    expect(page.get_by_role("link", name="Changes 2")).to_be_visible()
    press(page, "Open a pull request")

    link = page.get_by_role("link", name="See the pull request")
    expect(link).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    [pull] = on_gitea(fleet, repository, "pulls")
    assert (pull["html_url"], pull["title"]) == (link.get_attribute("href"), "Say hello")
    commits = on_gitea(fleet, repository, "pulls/1/commits")
    assert [each["commit"]["message"].split("\n")[0] for each in commits] == [
        "Tidy up",
        "Say hello",
    ]
    files = on_gitea(fleet, repository, "pulls/1/files")
    assert sorted(each["filename"] for each in files) == [MARKUP, "NOTES.md"]
    assert len(on_gitea(fleet, repository, "commits?sha=main")) == 1
    assert not sql("SELECT FROM task_events t WHERE t::text ~ 'canary-in|the-mine'")


@pytest.mark.long
def test_geniectl_hands_over_approves_denies_replies_and_updates_one_pull_request(
    fleet, repository
):
    fleet.start(**repository)

    def task(*arguments, **options):
        return json.loads(fleet.ctl("task", *arguments, "--json", **options))

    def reaches(state):
        return wait_for(lambda: (found := task("show", key))["state"] == state and found, state)

    prompt = "\ufeffAdd one\r\nrun the command: echo $ANTHROPIC_API_KEY; echo 1 >one\r\n"
    key = task("run", "reviewer", "-", "--pr", "--on", "mq1", stdin=prompt)["id"]
    reaches("waiting")
    assert "echo 1 >one" in fleet.ctl("task", "show", key[:8])
    assert "This interrupts the task" in fleet.run("purge", "reviewer").stderr
    task("approve", key)
    assert "waits for no approval" in fleet.refused("task", "approve", key)
    first = task("show", key, "--wait")
    task("reply", key, "run the command: rm one")
    reaches("waiting")
    task("deny", key, "--note", "run the command: echo 2 >>one")
    wait_for(lambda: "echo 2" in str(task("show", key)["requests"]), "the note to be followed")
    task("approve", key)
    second = task("show", key, "--wait")

    assert first["pull_request"] == second["pull_request"] != ""
    assert (first["title"], first["reply"]) == ("Add one", f"{PREFIX} [redacted]")
    assert [each["branch"] for each in task("ls")] == [second["branch"]]
    assert fleet.ctl("task", "diff", key).endswith("+1\n+2")
    log = fleet.ctl("task", "log", key)
    assert (log.count("[done]"), API_KEY[-20:] in log) == (2, False)
    assert [each["kind"] for each in task("log", key)].count("prompt") == 2
    assert len(on_gitea(fleet, repository, "pulls/1/commits")) == 2
    task("reply", key, HOLD)
    reaches("working")
    task("cancel", key)
    assert "cancelled" in fleet.refused("task", "show", key, "--wait")


@pytest.mark.long
def test_six_tasks_on_two_marquees_have_only_their_own_changes(fleet, repository):
    chat = fleet.start(approval="unattended", **repository)
    other = fleet.until(chats.start(USER, chat.agent_id, fleet.marquee("mq2").id).chat, "running")

    handed = [hand_over(chat, f"{HOLD}\nrun the command: echo {n} >file{n}") for n in range(6)]

    for task in handed[:4]:
        fleet.task_reaches(task, "working")
    assert [each.chat_id for each in handed] == [chat.id, other.id] * 2 + [None] * 2
    for task in map(now, handed[4:]):
        assert task.detail == "Waiting for a free place: mq1 and mq2 each run 2 at once."
    fleet.model.release.set()
    done = [fleet.task_reaches(task, "done") for task in handed]
    assert [[f["path"] for f in result(t).files] for t in done] == [[f"file{n}"] for n in range(6)]
    assert len({task.branch for task in done}) == 6


@pytest.mark.parametrize("cut_seconds", [0, long(60)])
def test_a_task_finishes_once_through_everything_that_leaves_its_genie_alive(
    fleet, tmp_path, cut_seconds
):
    chat = fleet.start(approval="unattended")
    fleet.quick_repository(chat)
    steps = ("left", "restarted", "killed", "flushed", "cut", "edited", "backed-up")
    orders = [
        f"run the command: echo {s} >>log; until [ -e /tmp/{s} ]; do sleep .2; done" for s in steps
    ]
    command = [GENIECTL, "task", "run", "reviewer", "\n".join(orders), "--wait"]
    client = subprocess.Popen(command, env=fleet.plane.environment)
    task = wait_for(lambda: fleet.tasks(), "the task")[0]

    inside = f"docker exec {fleet.container(chat)} sh -c"

    def during(step):
        wait_for(lambda: step in fleet.mq1.sh(f"{inside} 'cat /data/tasks/*/log; :'"), step, 120)

    def let_go(step):
        fleet.mq1.sh(f"{inside} 'touch /tmp/{step}'")

    during("left")
    client.kill()
    client.wait()
    let_go("left")
    fleet.plane.stop()
    try:
        let_go("restarted")
        during("killed")
    finally:
        fleet.plane.start()
    for part in fleet.parts():
        if part.name() not in ("postgres", "redis-server"):
            for process in [*part.children(), part]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
    let_go("killed")
    during("flushed")
    queues.redis().flushall()
    let_go("flushed")
    during("cut")
    edit_agent(chat, env={"SEASON": "winter"})
    fleet.when(chat, lambda chat: f"the task {task.short_id} to end" in chat.summary)
    with fleet.mq1.cut_off():
        let_go("cut")
        began = time.monotonic()
        wait_for(lambda: "has not answered since" in now(task).detail, "the silence to show")
        time.sleep(max(0, began + cut_seconds - time.monotonic()))
    let_go("edited")
    during("backed-up")
    assert fleet.finish(backups.back_up(USER, chat.id)).state == "done"
    assert [run.playbook for run in runs_of(chat)] == ["deploy", "backup"]
    let_go("backed-up")

    fleet.task_reaches(task, "done")
    assert patch(task).endswith("".join(f"+{step}\n" for step in steps))
    calls = [each for each in transcript(task) if each.kind == "tool"]
    assert [f"run the command: {each.text}" for each in calls] == orders
    assert [kind for kind, _ in story(task) if kind != "tool"] == ["prompt", "text", "end"]
    assert not sql("SELECT FROM task_events GROUP BY kind, key, status, text HAVING count(*) > 1")
    fleet.when(chat, lambda chat: not chat.has_work)
    assert fleet.inside(chat, "echo $SEASON") == "winter"


@pytest.mark.parametrize("fate", ["removed", long("moved")])
def test_a_task_whose_genie_goes_is_interrupted_and_a_reply_continues_it(fleet, fate):
    chat = fleet.start(approval="unattended")
    task = hand_over(chat, "The word is swordfish\nrun the command: echo once >>effect; sleep 100")
    wait_for(lambda: fleet.inside(chat, "cat /data/tasks/*/effect || true"), "the side effect", 120)

    if fate == "removed":
        fleet.mq1.sh(f"docker rm --force {fleet.container(chat)}")
        fleet.guard(lambda: now(task).state == "interrupted", "the interruption")
    else:
        fleet.quick_repository(chat)
        move = fleet.finish(backups.move(USER, chat.id, fleet.marquee("mq2").id))
        assert (now(task).state, now(task).chat_id) == ("interrupted", move.target_id)
        fleet.until(chats.purge(USER, chat.id, "reviewer"), "stopped")

    fleet.task_reaches(reply(task, "run the command: echo again >>effect"), "done")
    assert patch(task).endswith("@@ -0,0 +1,2 @@\n+once\n+again\n")
    heard = fleet.model.asked("run the command: echo again >>effect").text
    assert ("swordfish" in heard, "earlier-message" in heard) == (True, False)
    assert [each.status for each in transcript(task) if each.kind == "end"] == [
        "interrupted",
        "done",
    ]
    assert fresh(chat).status == ("running" if fate == "removed" else "stopped")


@pytest.mark.long
def test_a_question_of_the_cli_waits_for_a_person(fleet):
    chat = fleet.start(approval="unattended")
    task = fleet.task_reaches(hand_over(chat, "ask the question: Shall I?"), "waiting")

    assert decide(task, "answer", "Only on Sundays")["text"].startswith("Shall I?\n- Yes")

    assert "Only on Sundays" in result(fleet.task_reaches(task, "done")).reply


@pytest.mark.long
def test_fifty_megabytes_from_the_model_keep_the_runtime_and_the_control_plane_flat(fleet):
    chat = fleet.start(approval="unattended", check_command="yes | head -c 50000000")
    fleet.task_reaches(hand_over(chat, "Warm up"), "done")
    peak = "awk '/VmHWM/ {print $2}' /proc/$(pgrep -f 'genie serve$' | tail -1)/status"

    def megabytes():
        plane = psutil.Process(fleet.plane.process.pid).children()
        own = [each for each in plane if each.name() not in ("postgres", "redis-server")]
        most = max(each.memory_info().rss for each in own) / 1e6
        return int(fleet.inside(chat, peak)) / 1000, most

    before = megabytes()
    task = hand_over(chat, "say megabytes: 50")

    fleet.task_reaches(task, "done", "failed", seconds=600)
    growth = [now_ - then for now_, then in zip(megabytes(), before, strict=True)]
    print(f"The runtime grew by {growth[0]:.0f} MB, and the control plane by {growth[1]:.0f} MB.")
    assert "cut" in dict(story(task))
    assert max(growth) < 40
