"""Real Genies that fall asleep, and what keeps them awake."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from fleet.genies import client as genie_client
from fleet.genies.probes import probe
from lab.control_plane import GENIECTL
from lab.shell import wait_for
from tests.support import workspace
from tests.support.records import edit_agent, fresh, kinds, runs_of, sql
from tests.support.tasks import decide, hand_over, result
from tests.support.workspace import Laptop

A_MOMENT = {"sleep_after_minutes": 0.001}


def status(fleet, chat):
    return genie_client.activity(fleet.genie(chat).endpoint, chat.password)


def check_that_it_stays_awake(fleet, chat):
    """Playguard leaves it alone. If it had decided a moment too early, the Genie would refuse."""
    wait_for(lambda: status(fleet, chat).idle_seconds == 0, "the use to begin")
    fleet.sweeps()
    assert (fresh(chat).asleep, "sleep" in kinds(chat)) == (False, False)
    assert genie_client.agrees_to_sleep(fleet.genie(chat).endpoint, chat.password, 0) is False


def until_unused(fleet, chat):
    wait_for(lambda: status(fleet, chat).idle_seconds > 0, "the use to end")


def fall_asleep(fleet, chat):
    return fleet.when(chat, lambda now: now.condition == "asleep", guarded=True)


def test_it_sleeps_only_when_unused_shows_the_way_to_the_panel_and_wakes_when_opened(
    fleet, page, browser, tmp_path
):
    chat = fleet.start_with_note(**A_MOMENT)
    address, its_page = fleet.genie(chat).target.url, f"{fleet.plane.url}/genies/{chat.id}"
    workspace.in_the_background(fleet, chat, "python3 -m http.server 3000", 3000)
    page.goto(its_page)
    expect(page.frame_locator("iframe").locator(".xterm").first).to_be_visible()
    check_that_it_stays_awake(fleet, chat)
    preview = workspace.open_preview(page, 3000)
    expect(preview.locator("body")).to_contain_text("note")
    page.goto("about:blank")
    until_unused(fleet, chat)

    # A preview's request that takes a while. A stranger's requests count for nothing.
    fleet.inside(chat, "mkfifo slow")
    preview.evaluate("void fetch('/slow')")
    check_that_it_stays_awake(fleet, chat)
    fleet.inside(chat, "echo >slow")
    until_unused(fleet, chat)
    stranger = browser.new_context(ignore_https_errors=True).new_page()
    before = status(fleet, chat).idle_seconds
    assert [stranger.goto(url).status for url in (address, preview.url)] == [401, 401]
    assert status(fleet, chat).idle_seconds > before

    laptop, pipes = Laptop(fleet, tmp_path), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for environment in (laptop.environment, fleet.plane.environment):  # a stream, and Docker
        command = [GENIECTL, "exec", "reviewer", "cat"]
        with subprocess.Popen(command, env=environment, **pipes) as shell:
            shell.stdin.write(b"in\n"), shell.stdin.flush()
            assert shell.stdout.readline() == b"in\n"
            check_that_it_stays_awake(fleet, chat)
        until_unused(fleet, chat)

    fall_asleep(fleet, chat)

    [listed] = json.loads(fleet.ctl("ls", "--json"))
    assert (listed["status"], listed["wanted"]) == ("stopped", "run")
    assert "asleep" in listed["detail"]
    assert (fleet.mq1.containers(), fleet.mq1.networks()) == ([], [])
    assert fleet.mq1.stored(chat.agent_id) == "precious"
    wait_for(lambda: probe(fleet.genie(chat).endpoint).status == 503, "its page")
    runs = runs_of(chat)
    for url in (preview.url, f"{address}/api/health", address):
        assert stranger.goto(url).status == 503
        expect(stranger.get_by_role("heading")).to_have_text("This Genie is asleep")
    stranger.get_by_role("link", name="Open it in the panel").click()
    expect(stranger.get_by_role("button", name="Log in")).to_be_visible()
    fleet.sweeps(4)
    assert (fresh(chat).condition, runs_of(chat)) == ("asleep", runs)
    assert sql("SELECT kind FROM incidents") == []

    page.goto(address)
    page.get_by_role("link", name="Open it in the panel").click()

    expect(page.frame_locator("iframe").locator(".xterm").first).to_be_visible()
    assert (fresh(chat).status, fleet.inside(chat, "cat note")) == ("running", "precious")


@pytest.mark.long
def test_a_task_and_its_approval_keep_it_awake_and_an_ask_or_a_command_wakes_it(fleet, tmp_path):
    chat = fleet.start_with_note()
    task = fleet.task_reaches(hand_over(chat, "run the command: touch made"), "waiting")
    edit_agent(chat, fields=A_MOMENT)
    check_that_it_stays_awake(fleet, chat)
    decide(task, "allow")
    fleet.task_reaches(task, "done")
    fall_asleep(fleet, chat)

    assert "Good morning" in fleet.ctl("ask", "reviewer", "Good morning")
    fall_asleep(fleet, chat)
    edit_agent(chat, fields={"sleep_after_minutes": 0.2})
    assert Laptop(fleet, tmp_path).succeed("geniectl", "exec", "reviewer", "cat", "note")
    edit_agent(chat, fields=A_MOMENT)

    # Each of these comes at another point of the way into sleep.
    for point in (lambda now: now.asleep, lambda _: not fleet.mq1.containers()):
        fleet.when(chat, point)
        task = fleet.task_reaches(hand_over(chat, "Still there?"), "done")
        assert "Still there?" in result(task).reply


@pytest.mark.long
def test_its_page_outlives_a_setup_and_goes_with_a_stop(fleet):
    chat = fall_asleep(fleet, fleet.start(**A_MOMENT))
    endpoint = fleet.genie(chat).endpoint
    fleet.mq1.sh("rm /home/*/.genie-fleet/edge/dynamic/route-*")
    wait_for(lambda: probe(endpoint).status == 404, "the route to go")

    fleet.ctl("marquee", "setup", "mq1", "--wait")
    wait_for(lambda: probe(endpoint).status == 503, "its page")

    assert fleet.stop(chat).condition == "stopped"
    wait_for(lambda: probe(endpoint).status == 404, "the route to go")
