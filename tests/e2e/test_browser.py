import pytest
from playwright.sync_api import expect

from lab.services.model import PREFIX
from tests.support.records import API_KEY, edit_agent, kinds, runs_of, sql


def terminal(page):
    return page.frame_locator("iframe").locator(".xterm-rows")


def test_click_start_type_to_claude_code_and_see_the_reply(fleet, page):
    page.get_by_role("link", name="Add an Agent").click()
    page.get_by_label("Name").fill("Scribe")
    page.get_by_label("API key", exact=True).fill(API_KEY)
    page.get_by_label("Main prompt").fill("Speak in couplets.")
    page.get_by_role("button", name="Add the Agent").click()

    page.get_by_role("button", name="Start").click()

    expect(page.locator(".steps .done")).to_have_count(6)
    expect(terminal(page)).to_contain_text("for shortcuts")
    expect(page.frame_locator("iframe").locator("textarea")).to_be_focused()  # with no click
    page.keyboard.type("Good evening")
    expect(terminal(page)).to_contain_text("Good evening")
    page.keyboard.press("Enter")
    expect(terminal(page)).to_contain_text(f"{PREFIX} Good evening")
    assert any("Speak in couplets." in request.text for request in fleet.model.requests)
    assert [cookie["name"] for cookie in page.context.cookies()] == ["panel"]

    page.reload()
    expect(terminal(page)).to_contain_text(f"{PREFIX} Good evening")

    expect(page.frame_locator("iframe").locator("textarea")).to_be_focused()
    page.keyboard.press("F6")
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Reconnect")).to_be_focused()

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped. Its data is kept.")).to_be_visible()
    expect(page.locator("iframe")).to_have_count(0)
    assert fleet.mq1.containers() == []

    page.get_by_role("button", name="Start").click()
    expect(terminal(page)).to_contain_text(f"{PREFIX} Good evening")


def test_a_genie_opens_in_its_own_tab_and_by_its_password(fleet, genie, browser, page):
    page.goto(f"{fleet.plane.url}/genies/{genie.id}")

    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Open in its own tab").click()
    expect(opened.value.locator(".xterm")).to_be_visible()

    visitor = browser.new_context(ignore_https_errors=True).new_page()
    visitor.goto(fleet.genie(genie).target.url)
    visitor.get_by_label("password").fill("a guess")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_have_text("Wrong password.")
    visitor.get_by_label("password").fill(fleet.ctl("password", "reviewer"))
    visitor.keyboard.press("Enter")
    expect(visitor.locator(".xterm")).to_be_visible()


def test_a_terminal_whose_own_request_fails_opens_again_and_then_stays(fleet, genie, page):
    failed, url = [], f"{fleet.genie(genie).target.url}/"
    page.route(url, lambda route: (failed.append(route.request.method), route.abort()), times=1)
    page.clock.install()

    page.goto(f"{fleet.plane.url}/genies/{genie.id}")

    expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()
    frame = page.locator("iframe").element_handle()
    frame.content_frame().wait_for_load_state()
    expect(page.frame_locator("iframe").locator("#link")).to_be_hidden()
    page.clock.fast_forward(5000)
    assert (failed, frame.evaluate("(frame) => frame.isConnected")) == (["POST"], True)


def test_a_browser_that_does_not_trust_the_ca_is_told_how(fleet, genie, browser):
    page = fleet.log_in(browser.new_page())

    page.goto(f"{fleet.plane.url}/genies/{genie.id}")

    page.get_by_role("link", name="trust the private CA").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the certificate").click()
    assert download.value.path().read_text().strip() == fleet.ctl("ca")


def test_an_error_shows_a_banner_until_the_genie_answers(fleet, genie, page):
    fleet.mq1.sh(f"docker pause {fleet.container(genie)}")
    edit_agent(genie, fields={"image": "no/Capitals/allowed"})
    fleet.until(genie, "error")

    page.goto(f"{fleet.plane.url}/genies/{genie.id}")
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    expect(page.locator("iframe")).to_have_count(0)

    fleet.mq1.sh(f"docker unpause {fleet.container(genie)}")
    expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()
    expect(page.locator("#state")).to_contain_text("The last change was never applied.")
    assert kinds(genie)[-3:] == ["error", "promoted", "opened"]


@pytest.mark.long
def test_a_marquee_is_added_in_the_panel_with_a_pasted_key(fleet, page):
    machine = fleet.mq2.machine
    sql("DELETE FROM marquees WHERE name = 'mq2'")
    page.get_by_role("link", name="Marquees").click()
    page.get_by_role("link", name="Add a Marquee").click()
    for label, value in {
        "Name": "second",
        "Address": machine.address,
        "Root domain": "*.wrong",
        "HTTPS port": str(machine.https_port),
        "SSH user": "deploy",
        "Probe address": machine.address,
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Add the Marquee").click()
    expect(page.get_by_role("alert")).to_contain_text("is not a domain")

    page.get_by_label("Root domain").fill(machine.root_domain.upper())
    page.get_by_label("Private SSH key").fill(fleet.lab.ssh_key.read_text().strip())
    page.get_by_role("button", name="Add the Marquee").click()

    expect(page.locator("h1")).to_contain_text("ready")
    expect(page.get_by_label("Host key")).to_have_value(machine.host_key)
    fleet.ctl("marquee", "setup", "second", "--wait")
    assert "changed=0" in runs_of(fleet.marquee("second"))[-1].log
