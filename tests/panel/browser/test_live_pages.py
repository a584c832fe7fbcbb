"""What pages say of a Genie's state, and how they follow it."""

import contextlib

import pytest
from playwright.sync_api import expect

from fleet.store import installation
from fleet.tls import certificates
from jobs.actions import agents, backups, chats
from jobs.actions.edits import Edit
from jobs.playguard.sweep import sweep
from tests.support.browsing import go_stale, press, refresh, unfold
from tests.support.records import (
    USER,
    add_agent,
    add_backup,
    add_marquee,
    do,
    fresh,
    pending_chat,
    running_chat,
    sql,
)
from tests.support.scripted_hosts import ScriptedHosts, terminal
from tests.support.servers import answering, raw_server


@pytest.fixture
def hosts():
    return ScriptedHosts()


@pytest.fixture
def chat(app, hosts):
    marquee, _ = add_marquee(), add_marquee("mq2")
    sql("UPDATE marquees SET https_port = 9")  # where nothing listens
    started = pending_chat(marquee)
    hosts.settle()
    return fresh(started)


def mq2():
    return sql("SELECT id FROM marquees WHERE name = 'mq2'")[0][0]


def moved_and_stopped(chat, hosts):
    target_id = backups.move(USER, chat.id, mq2()).target_id
    hosts.settle()
    target = chats.stop(USER, target_id)
    hosts.settle()
    return fresh(target)


def test_start_goes_to_where_a_genie_was_moved_even_from_a_stale_page(tab, chat, hosts):
    stale = go_stale(tab("/agents"))
    target = moved_and_stopped(chat, hosts)

    press(stale, "Start")
    expect(stale.get_by_role("alert")).to_contain_text(
        "was moved to mq2. On mq1 it starts on the older"
    )
    page = tab("/agents")
    expect(page.locator("option")).to_have_text(["mq1 (older copy)", "mq2"])
    press(page, "Start")

    assert (fresh(chat).wanted, fresh(target).wanted) == ("stop", "run")
    stale.get_by_label("Do it anyway").check()
    press(stale, "Start")
    assert fresh(chat).wanted == "run"


def test_start_selected_leaves_an_older_copy_alone(tab, chat, hosts):
    target = moved_and_stopped(chat, hosts)
    page = tab("/")
    expect(page.locator("#genies .badge")).to_have_text(["moved", "stopped"])

    page.get_by_label("Select all").check()
    press(page, "Start selected")

    expect(page.locator("#notices")).to_contain_text("Asked 1 of 2 to start.")
    assert (fresh(chat).wanted, fresh(target).wanted) == ("stop", "run")


def test_restore_offers_the_marquee_of_the_chosen_backup(tab, chat, hosts):
    add_backup(moved_and_stopped(chat, hosts), 1)
    older = add_backup(chat, 2)
    page = tab(f"/agents/{chat.agent_id}/backups")

    expect(page.get_by_label("Onto")).to_have_value(str(mq2()))
    page.get_by_label("Snapshot to restore").select_option(older)
    expect(page.get_by_label("Onto")).to_have_value(str(chat.marquee_id))


def test_a_genies_page_tells_one_story_through_a_stop_a_refused_move_and_a_purge(tab, chat, hosts):
    page = tab(f"/genies/{chat.id}")

    def says(*texts):
        refresh(page)
        expect(page.locator("#state :is(h1, .banner, .empty)")).to_have_text(list(texts))

    press(page, "Back up")
    press(page, "Stop")
    says(
        "reviewer stopping",
        "The last backup was cancelled, just now. The Genie was stopped before it was done.",
        "The stop is owed until the Marquee confirms it.",
    )
    hosts.settle()
    hosts.script["restore"] = [terminal("No room.")]
    press(unfold(page), "Move")
    hosts.settle()
    failure = "The last move failed, just now. No room."
    says("reviewer never started", failure, "It has never started here, and has no data here.")
    page.goto(f"/genies/{chat.id}")
    says("reviewer stopped", failure, "Stopped. Its data is kept.")

    chats.purge(USER, chat.id, "reviewer")
    says("reviewer purging", "The purge is owed until the Marquee confirms it.")
    hosts.settle()
    agents.revoke(USER, chat.agent_id)
    hosts.settle()
    says("reviewer purged", "Purged. Its data is deleted.")
    expect(page.get_by_text("Move it to another Marquee")).to_have_count(0)
    page.goto("/")
    expect(page.locator("#genies .badge")).to_have_text(["purged", "never started"])


def test_a_dead_genie_is_not_green_and_is_not_blamed_on_the_browser(tab, chat):
    pages = [tab(path) for path in ("/", f"/agents/{chat.agent_id}", f"/genies/{chat.id}")]

    sweep()

    for page in pages:
        expect(page.locator("main")).to_contain_text("Not answering since")
        expect(page.locator(".badge", has_text="running")).to_have_class("badge")
    expect(page.locator("#silent")).to_contain_text("The Genie does not answer")
    expect(page.locator("#untrusted")).to_be_hidden()
    page.goto("/marquees")
    expect(page.get_by_role("row", name="mq1")).to_contain_text("unreachable")
    expect(page.get_by_role("row", name="mq1")).to_contain_text("0 running, 1 not answering")


@contextlib.contextmanager
def a_route(chat, answers):
    sql("UPDATE marquees SET root_domain = 'mq1.localhost' WHERE id = %s", chat.marquee_id)
    certificate = certificates.wildcard(do(installation.get).ca, "mq1.localhost")
    with raw_server(lambda connection: answers[-1](connection), certificate) as port:
        sql("UPDATE marquees SET https_port = %s WHERE id = %s", port, chat.marquee_id)
        yield


def test_a_terminal_whose_route_gives_404_opens_by_itself_and_takes_no_keys(
    site, tab, chat, browser
):
    answers = [answering(404)]
    trusting = browser.new_context(ignore_https_errors=True)
    trusting.add_cookies(tab("/trust").context.cookies())
    page = trusting.new_page()
    with a_route(chat, answers):
        page.goto(f"{site}/genies/{chat.id}")
        expect(page.locator("#silent")).to_contain_text("HTTP 404")
        expect(page.locator("iframe")).to_have_count(0)
        unfold(page).get_by_label("to confirm").fill("rev")

        answers.append(answering(200, b"A terminal", "Content-Type: text/html\r\n"))

        expect(page.frame_locator("iframe").locator("body")).to_have_text("A terminal")
        expect(page.locator("#silent")).to_be_hidden()
        expect(page.get_by_label("to confirm")).to_be_focused()
    trusting.close()


def test_a_page_that_has_lost_the_panel_says_so_until_it_is_back(tab, chat):
    page = tab("/")

    page.route("**/*", lambda route: route.abort())
    expect(page.locator("#connection")).to_contain_text("This page has lost the panel.")
    grey = page.locator("footer small").first.evaluate("(text) => getComputedStyle(text).color")
    expect(page.locator("#genies .badge").first).to_have_css("color", grey)

    page.unroute("**/*")
    page.route("**/*", lambda route: route.fulfill(status=404, body="A proxy's own page"))
    refresh(page)
    expect(page.locator("#connection")).to_contain_text("This page has lost the panel.")
    page.unroute("**/*")
    refresh(page)
    expect(page.locator("#connection")).to_be_empty()


def test_first_steps_the_overview_and_backups_follow(tab):
    overview, listed = tab("/"), tab("/backups")

    marquee, agent = add_marquee(), add_agent()
    refresh(overview)
    expect(overview.locator(".checklist .done")).to_have_count(2)
    chat = chats.start(USER, agent.id, marquee.id).chat
    add_backup(chat, 3)

    expect(overview.locator("#genies")).to_contain_text("pending")
    expect(listed.get_by_role("row", name="reviewer")).to_contain_text("3 days ago")
    overview.get_by_label("Select reviewer").check()
    pending_chat(marquee, "a newcomer")
    refresh(overview)
    expect(overview.get_by_label("Select reviewer")).to_be_checked()
    expect(overview.get_by_label("Select a newcomer")).not_to_be_checked()
    press(overview, "Stop selected")
    assert fresh(chat).wanted == "stop"


def test_a_page_follows_without_moving_what_someone_types(tab, chat):
    page, watching = (tab(f"/agents/{chat.agent_id}") for _ in range(2))
    prompt = page.get_by_label("Main prompt")
    page.set_viewport_size({"width": 1280, "height": 500})
    prompt.click()
    page.keyboard.type("Half a thought")
    page.keyboard.press("Home")
    place = prompt.bounding_box()

    chats.start(USER, chat.agent_id, mq2())
    agents.change(USER, chat.agent_id, Edit({"name": "renamed", "prompt": "Theirs"}))
    refresh(page)

    expect(page.locator("h1")).to_contain_text("renamed")
    expect(page.locator("#genies tbody tr")).to_have_count(2)
    assert prompt.bounding_box() == pytest.approx(place, abs=1)
    page.keyboard.type("> ")
    expect(prompt).to_have_value("> Half a thought")
    expect(watching.get_by_label("Main prompt")).to_have_value("Theirs")


def test_a_page_whose_agent_is_gone_keeps_what_was_typed_and_says_why(tab):
    agent = add_agent()
    page, idle = (tab(f"/agents/{agent.id}") for _ in range(2))
    page.get_by_label("Main prompt").fill("An hour's work")

    sql("DELETE FROM agents")

    expect(page.locator("#connection")).to_contain_text("That Agent does not exist.")
    expect(page.get_by_label("Main prompt")).to_have_value("An hour's work")
    expect(idle.get_by_role("alert")).to_have_text("That Agent does not exist.")


def test_search_finds_an_address_as_it_is_shown(tab, chat):
    running_chat(add_marquee("mq3"), "other")
    page = tab("/")

    for text in ("aladdin.mq1.test", "https://Aladdin.mq1.test:9/"):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("#genies a.name")).to_have_text(["reviewer"])
