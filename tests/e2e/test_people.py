import contextlib
import json
import re

import pytest
from playwright.sync_api import expect

from fleet.store import chats
from jobs.actions.people import sharing, users
from lab.control_plane import GENIECTL, ControlPlane
from lab.shell import free_port, run, wait_for
from tests.support.geniectl import run_process
from tests.support.host import LIGHT
from tests.support.records import API_KEY, PASSWORD, USER, add_user, do, runs_of, sql

FORGED_LOGIN = """
ask() { curl -s -H 'X-Forwarded-For: 192.0.2.1' "$@" http://PANEL/login; }
ask -i >/tmp/form
cookie=$(sed -n 's/^Set-Cookie: \\([^;]*\\).*/\\1/p' /tmp/form)
token=$(sed -n 's/.*name="csrf_token" value="\\([^"]*\\)".*/\\1/p' /tmp/form)
ask -H "Cookie: $cookie" -d name=remote -d 'password=SECRET' -d "csrf_token=$token"
"""


def visit(fleet, browser, name):
    return fleet.log_in(browser.new_context(ignore_https_errors=True).new_page(), name)


def log_in_by_keyboard(page, name, password):
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(f"{password}\n")


@pytest.mark.long
def test_a_first_run_leads_from_the_printed_login_to_a_genie_and_its_purge(fleet, browser):
    machine, plane = fleet.mq2.machine, ControlPlane(fleet.lab.folder / "first", {})
    plane.home.mkdir(mode=0o711)
    plane.start()
    with contextlib.ExitStack() as stack:
        stack.enter_context(fleet.lending(fleet.mq2))
        stack.callback(plane.stop)
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.goto(plane.url)
        log_in_by_keyboard(page, "admin", re.search(r"admin / (\S+)", plane.log.read_text())[1])
        page.get_by_role("link", name="Add a Marquee").click()
        for label, value in {
            "Name": "first",
            "Address": machine.address,
            "Root domain": machine.root_domain,
            "HTTPS port": str(machine.https_port),
            "SSH user": "deploy",
            "Private SSH key": fleet.lab.ssh_key.read_text(),
            "Probe address": machine.address,
        }.items():
            page.get_by_label(label, exact=True).fill(value)
        page.get_by_role("button", name="Add the Marquee").click()
        expect(page.locator("h1")).to_contain_text("ready")

        page.get_by_role("link", name="Fleet", exact=True).click()
        expect(page.locator(".checklist .done")).to_have_count(2)
        page.get_by_role("link", name="Add an Agent").click()
        page.get_by_label("Name").fill("Scribe")
        page.get_by_label("API key", exact=True).fill(API_KEY)
        page.get_by_text("Model and container").click()
        page.get_by_label("Image").fill(LIGHT)
        page.get_by_role("button", name="Add the Agent").click()
        page.get_by_role("button", name="Start").click()
        expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()

        [container] = fleet.mq2.containers()
        fleet.mq2.sh(f"docker exec {container} sh -c 'echo \"<b>\" {API_KEY} >/proc/1/fd/1'")
        expect(page.locator("#log")).to_contain_text("<b> [redacted]")
        expect(page.locator("#usage")).to_contain_text(
            re.compile(r"%\d+ %.*MB[1-9]\d+ MB.*volume\d MB", re.S)
        )

        page.get_by_text("Purge this Genie…").click()
        page.get_by_label("Type Scribe").fill("scribe")
        expect(page.get_by_role("button", name="Purge this Genie")).to_be_disabled()
        page.get_by_label("Type Scribe").fill("Scribe")
        page.get_by_role("button", name="Purge this Genie").click()
        expect(page.get_by_text("Purged. Its data is deleted.")).to_be_visible()
        assert fleet.mq2.volumes() == []


def test_each_role_gets_its_own_panel_and_losing_access_ends_an_open_terminal(fleet, browser):
    owner, *_ = (
        add_user(n, r)
        for n, r in {"owner": "operator", "mate": "operator", "guest": "viewer"}.items()
    )
    chat = fleet.start(by=owner.actor)
    sharing.share(USER, chat.agent_id, ["mate"])
    pages = {name: visit(fleet, browser, name) for name in ("guest", "mate", "owner")}
    guest, mate, own = pages.values()

    expect(guest.locator("#genies")).to_contain_text("idle")
    expect(guest.get_by_role("checkbox")).to_have_count(0)
    menus = [
        page.get_by_label("Main").get_by_role("link").all_inner_texts() for page in (guest, mate)
    ]
    assert [set(menus[1]) - set(menus[0]), "Users" in menus[1]] == [{"Vault"}, False]
    for page in pages.values():
        page.get_by_role("link", name="reviewer").click()
    expect(guest.get_by_text("can open this Genie")).to_be_visible()
    expect(guest.locator("main button:visible, iframe, #log")).to_have_count(0)
    expect(mate.get_by_text("Purge this Genie…")).to_have_count(0)
    with mate.context.expect_page() as opened:
        mate.get_by_role("button", name="Open in its own tab").click()
    tab = opened.value
    expect(tab.locator(".xterm")).to_be_visible()
    expect(tab.locator("#link")).to_be_hidden()

    own.get_by_role("link", name="Its Agent").click()
    own.get_by_role("link", name="Access").click()
    own.get_by_label("mate", exact=True).uncheck()
    own.get_by_role("button", name="Save").click()

    expect(tab.locator("#link")).to_contain_text("The session ended")
    expect(mate.get_by_text("can open this Genie")).to_be_visible()
    endpoint = fleet.genie(fleet.until(chat, "running")).endpoint
    old = {"Authorization": f"Bearer {chat.password}"}
    assert endpoint.exchange("GET", "/api/agent/status", old)[0] == 401

    own.get_by_role("link", name="Fleet", exact=True).click()
    expect(own.get_by_role("button", name="Stop selected")).to_be_disabled()
    own.keyboard.type("/revi\n")
    own.wait_for_url(re.compile("q=revi"))
    own.get_by_label("Select all").check()
    own.get_by_role("button", name="Stop selected").click()
    expect(own.locator("#genies")).to_contain_text("stopped")


@pytest.mark.long
def test_a_logout_or_a_new_password_ends_the_terminals_that_the_session_opened(fleet, browser):
    user = add_user("owner", "operator")
    chat = fleet.start(by=user.actor)
    pages, tabs = [visit(fleet, browser, "owner") for _ in range(2)], []
    for page in pages:
        page.get_by_role("link", name="reviewer").click()
        with page.context.expect_page() as opened:
            page.get_by_role("button", name="Open in its own tab").click()
        tabs.append(opened.value)
        expect(tabs[-1].locator(".xterm")).to_be_visible()
        expect(tabs[-1].locator("#link")).to_be_hidden()

    pages[0].get_by_role("button", name="Log out").click()

    expect(tabs[0].locator("#link")).to_contain_text("The session ended")
    assert len(runs_of(chat)) == 1
    fleet.start_again(fleet.stop(chat))
    tabs[0].reload()
    expect(tabs[0].get_by_label("This Genie's password")).to_be_visible()
    tabs[1].reload()
    expect(tabs[1].locator(".xterm")).to_be_visible()
    expect(tabs[1].locator("#link")).to_be_hidden()

    users.set_password(USER, user.id, "another made-up password")

    expect(tabs[1].locator("#link")).to_contain_text("The session ended")


@pytest.mark.long
def test_the_panel_behind_a_marquees_traefik_serves_a_browser_and_a_remote_geniectl(
    fleet, browser, tmp_path
):
    machine, listen = fleet.mq1.machine, f"{fleet.lab.gateway}:{free_port()}"
    add_user("remote", "operator")
    token = fleet.ctl("token", "add", "laptop", "--user", "remote")
    # Python does not resolve *.localhost by itself.
    (tmp_path / "sitecustomize.py").write_text(
        "import socket; real = socket.getaddrinfo\n"
        "socket.getaddrinfo = lambda host, *rest, **more: real('127.0.0.1', *rest, **more)"
    )
    (tmp_path / "ca.pem").write_text(fleet.ctl("ca"))
    (tmp_path / "fleet.yml").write_text(
        "agents:\n far:\n  provider: claude-code\n  api_key: {vault: k}\n"
        f"  image: {LIGHT}\n  run_on: mq1"
    )
    url = f"https://panel.{machine.root_domain}:{machine.https_port}"
    laptop = {"GENIE_PANEL_URL": url, "GENIE_TOKEN": token, "GENIE_HOME": str(tmp_path / "none")}
    laptop |= {"GENIE_PANEL_CA_FILE": str(tmp_path / "ca.pem"), "PYTHONPATH": str(tmp_path)}

    def remote(*arguments, stdin=""):
        return run(GENIECTL, *arguments, env=laptop, input=stdin)

    with fleet.with_settings(listen=listen, behind_proxy=True, log_format="json"):
        fleet.ctl("marquee", "set", "mq1", "--panel-upstream", f"http://{listen}", "--wait")
        remote("vault", "set", "k", stdin=API_KEY)
        assert "+  far:" in remote("apply", "-f", tmp_path / "fleet.yml", "--wait")
        [genie] = json.loads(remote("ls", "--json"))
        assert genie["status"] == "running"
        for arguments, code in (
            (("marquee", "setup", "mq1"), 77),
            (("exec", "far", "--", "id"), 0),
        ):
            assert run_process(laptop, *arguments).returncode == code

        page = browser.new_context(ignore_https_errors=True).new_page()
        page.goto(url)
        log_in_by_keyboard(page, "remote", PASSWORD)
        page.get_by_role("link", name="far").click()
        expect(page.frame_locator("iframe").locator(".xterm")).to_be_visible()
        assert [(c["name"], c["secure"]) for c in page.context.cookies()] == [
            ("__Host-panel", True)
        ]
        # This Marquee allows its Genies that address. A Genie and its Traefik then reach
        # the panel from one address, and only Traefik is believed.
        chat = do(chats.get, genie["id"])
        fleet.inside(chat, FORGED_LOGIN.replace("PANEL", listen).replace("SECRET", PASSWORD))
        signed_in = sql("SELECT detail FROM events WHERE kind = 'signed-in' ORDER BY id")
        assert signed_in == [(f"From {each}.",) for each in (fleet.lab.gateway, machine.address)]
        logged = wait_for(lambda: re.findall("^{.*", fleet.plane.log.read_text(), re.M), "a line")
        assert any("deploy: OUTCOME ok" in json.loads(line)["message"] for line in logged)
    assert run_process(laptop, "ls").returncode == 69
    query = "SELECT actor FROM events JOIN agents ON agents.id = subject_id WHERE kind = 'created'"
    assert sql(query) == [("remote (token laptop)",)]
