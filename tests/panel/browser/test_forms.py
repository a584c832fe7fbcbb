"""What forms do with input, beyond what test_every_form.py asks of them all."""

import json

import pytest
from playwright.sync_api import expect

from fleet.marquees import ssh
from fleet.store import access, agents, attachments, marquees
from jobs.actions import agents as agent_actions
from jobs.actions import marquees as marquee_actions
from jobs.actions.edits import Edit
from jobs.actions.people import sharing, users
from tests.support.browsing import go_stale, press, unfold, upload
from tests.support.furnished import host_key
from tests.support.records import (
    API_KEY,
    PASSWORD,
    USER,
    add_agent,
    add_backup,
    add_marquee,
    add_user,
    admin_id,
    do,
    fresh,
    fresh_marquee,
    running_chat,
    sql,
)


def config_of(agent):
    return do(agents.get, agent.id).config()


def test_two_tabs_save_their_own_changes_and_a_real_conflict_shows_both_values(tab):
    agent = add_agent(prompt="First\nline", model="m")
    one, two, three = (go_stale(unfold(tab(f"/agents/{agent.id}"))) for _ in range(3))

    one.get_by_label("Main prompt").fill("From <one>")
    press(one, "Save")
    expect(one.get_by_text("Saved.")).to_be_in_viewport()
    two.get_by_label("Model", exact=True).fill("other")
    press(two, "Save")
    assert (config_of(agent).prompt, config_of(agent).model) == ("From <one>", "other")

    three.get_by_label("Main prompt").fill("From three")
    three.get_by_label("Author").fill("Ada")
    press(three, "Save")
    expect(three.locator(".refusal pre")).to_have_text(["From <one>", "From three"])
    three.get_by_role("button", name="Take theirs").click()
    three.get_by_label("Model", exact=True).fill("unseen")
    press(three, "Save")  # having seen one conflict overrules no other
    expect(three.locator(".refusal pre")).to_have_text(["other", "unseen"])
    press(three, "Save")
    saved = config_of(agent)
    assert (saved.prompt, saved.model, saved.git_name) == ("From <one>", "unseen", "Ada")


def test_a_stale_tab_brings_no_teammate_back(tab):
    agent = add_agent()
    for name in ("bob", "carol"):
        add_user(name, "operator")
    sharing.share(USER, agent.id, ["bob"])
    page = go_stale(tab(f"/agents/{agent.id}/access"))
    sharing.share(USER, agent.id, [])

    page.get_by_label("carol").check()
    press(page, "Save")

    assert [user.name for user in do(access.teammates, agent.id)] == ["carol"]


def test_a_stale_tab_brings_back_neither_a_host_key_nor_root_access(tab):
    login = {"address": "127.0.0.1", "ssh_user": "deploy", "ssh_key": ssh.new_key()}
    marquee = add_marquee(**login, host_key=host_key(), root_docker=True)
    page, trusted = go_stale(tab(f"/marquees/{marquee.id}")), host_key()
    marquee_actions.change(USER, marquee.id, {"host_key": trusted, "root_docker": False})

    page.get_by_label("Name", exact=True).fill("renamed")
    press(page, "Save")

    now = fresh_marquee(marquee)
    assert (now.name, now.host_key, now.root_docker) == ("renamed", trusted, False)
    expect(page.locator("#public-key")).to_have_text(ssh.public_half(login["ssh_key"]))


def test_a_key_from_a_stale_tab_does_not_go_to_another_company(tab):
    agent = add_agent(api_key="")
    page = go_stale(tab(f"/agents/{agent.id}"))
    agent_actions.change(USER, agent.id, Edit({"provider": "openai-codex"}))

    page.get_by_label("API key", exact=True).fill(API_KEY)
    press(page, "Save")

    expect(page.locator(".refusal pre")).to_have_text(["Codex", "Claude Code"])
    assert config_of(agent).api_key == ""


def test_a_pasted_ssh_key_outlasts_the_refusal_of_another_field(tab):
    page, key = tab("/marquees/new"), ssh.new_key()
    typed = {"Name": "mq1", "Root domain": "*.wrong", "Address": "127.0.0.1", "SSH user": "deploy"}
    for label, value in (typed | {"Host key": host_key(), "Private SSH key": key}).items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("SSH port").fill("2.5")
    press(page, "Add the Marquee")
    expect(page.get_by_role("alert")).to_contain_text(
        ["Root domain: ", "SSH port: Give a whole number."]
    )

    page.get_by_label("Root domain").fill("mq1.test")
    page.get_by_label("SSH port").fill("1")
    press(page, "Add the Marquee")

    assert do(marquees.named, "mq1").config().ssh_key == key


def test_a_change_of_provider_says_first_that_the_key_goes(tab):
    agent = add_agent()
    page = tab(f"/agents/{agent.id}")

    page.get_by_label("Provider").select_option("openai-codex")
    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text("This removes its stored key")
    assert config_of(agent).api_key == API_KEY
    page.get_by_label("Do it anyway").check()
    for variables in ("no equals sign", ""):  # the tick outlasts another refusal
        page.get_by_label("Set environment variables").fill(variables)
        press(page, "Save")
    assert (config_of(agent).provider, config_of(agent).api_key) == ("openai-codex", "")
    expect(page.locator(".heading")).to_contain_text("It cannot start yet. Give it an API key.")
    expect(page.get_by_text("Leave this empty to keep it")).to_have_count(0)


def test_a_skills_name_and_text_are_used_or_refused(tab):
    agent = add_agent()
    page = tab(f"/agents/{agent.id}/skills")

    page.get_by_label("Under the name").fill("Named")
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("Write the skill here, or choose a file.")
    page.get_by_label("Upload skills").set_input_files([upload("SKILL.md"), upload("b.md")])
    press(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("A name is for one skill.")
    page.get_by_label("Upload skills").set_input_files(upload("SKILL.md"))
    press(page, "Add")
    page.get_by_label("Or write its text").fill("---\nname: Own Name\n---\nText")
    press(page, "Add")

    assert [each.name for each in do(attachments.skills, agent.id)] == ["named", "own-name"]


def test_a_files_name_and_url_are_used_or_refused(tab, web):
    agent = add_agent()
    page = tab(f"/agents/{agent.id}/files")
    web.pages["/inward"] = "http://127.0.0.2/secret"

    page.get_by_label("Under the name").fill("named.md")
    for url, words in (
        ("", "Give a URL, or choose a file."),
        ("http://[127.0.0.1/x", "Give an http:// or https:// URL"),
        (f"{web.url}/inward", "not a public address"),
        (f"{web.url}/absent", "cannot be downloaded just now (HTTP 404)"),
    ):
        page.get_by_label("Or download one from").fill(url)
        press(page, "Add")
        expect(page.get_by_role("alert")).to_contain_text(words)
    page.get_by_label("Or download one from").clear()
    page.get_by_label("Upload files").set_input_files(upload("other.md", b"\xff\r\n"))
    press(page, "Add")

    assert do(attachments.file_content, agent.id, "named.md") == b"\xff\r\n"
    assert len(do(attachments.files, agent.id)) == 1


def test_an_mcp_server_is_disabled_and_bad_variables_are_named(tab):
    server = {"command": "wiki", "env": {"TOKEN": "made-up"}}
    chat = running_chat(add_marquee(), mcp_servers={"wiki": server})
    page = unfold(tab(f"/agents/{chat.agent_id}"))

    page.get_by_label("Add your own").fill("[" * 100_000)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("nested too deeply")
    pasted = {"mcpServers": {"wiki": server | {"disabled": True}}}
    page.get_by_label("Add your own").fill(json.dumps(pasted))
    page.get_by_label("Set environment variables").fill("PATH=$PATH:/x")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Set environment variables (PATH): No $")
    page.get_by_label("Set environment variables").clear()
    press(page, "Save")

    expect(unfold(page).get_by_text("(disabled)")).to_be_visible()
    assert fresh(chat).playbook == "stop"  # its token leaves the Genie at once


def test_a_double_click_and_a_reload_make_one_token_and_one_agent(tab):
    page = tab("/account")
    page.get_by_label("Token name").fill("ci")

    page.get_by_role("button", name="Make a token").dblclick()

    token = page.locator("#new-token").inner_text()
    page.reload()
    assert token not in page.content()
    assert sql("SELECT name FROM api_tokens") == [("ci",)]
    assert sql("SELECT FROM submissions WHERE sealed_secret IS NOT NULL") == []

    page.goto("/agents/new")
    page.get_by_label("Name").fill("once")
    page.get_by_role("button", name="Add the Agent").dblclick()
    expect(page.get_by_text("once was added.")).to_be_visible()
    page.reload()
    assert sql("SELECT name FROM agents") == [("once",)]


def test_a_repeat_asks_first_if_the_panel_died_during_the_first_one(tab, monkeypatch):
    monkeypatch.setattr("panel.once.PATIENCE_SECONDS", 0.2)
    page = tab("/account")
    page.get_by_label("Token name").fill("ci")
    page.route("**/tokens", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Make a token").click()
    expect(page.get_by_role("alert")).to_contain_text("The panel did not answer")
    sql("DELETE FROM api_tokens; UPDATE submissions SET location = NULL, sealed_secret = NULL")

    press(page, "Make a token")

    assert sql("TABLE api_tokens") == []
    page.get_by_label("Do it anyway").check()
    press(page, "Make a token")
    expect(page.locator("#new-token")).to_be_visible()


def test_a_session_that_ends_while_typing_costs_a_login_and_no_input(tab):
    agent = add_agent()
    page = tab(f"/agents/{agent.id}")
    page.get_by_label("API key", exact=True).fill("sk-typed")
    sql("DELETE FROM sessions")
    page.context.clear_cookies()

    expect(page.locator("#connection")).to_contain_text("Your session has ended")
    press(page, "Save")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").fill("admin")
    dialog.get_by_label("Password").fill("a guess")
    press(page, "Log in")
    expect(dialog.get_by_role("alert")).to_have_text("Wrong name or password.")
    dialog.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")

    expect(page.get_by_text("Saved.")).to_be_visible()
    assert config_of(agent).api_key == "sk-typed"


def test_a_login_leads_to_the_page_that_was_asked_for_and_an_older_tab_says_what_to_do(tab):
    old = go_stale(tab("/vault"))
    old.get_by_label("Name").fill("entry")
    old.get_by_label("Value").fill("made-up")
    users.set_password(USER, admin_id(), PASSWORD)

    page = tab("/agents?q=a%26b")
    page.get_by_label("Name").fill("admin")
    for password in ("a guess", PASSWORD):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()

    expect(page.get_by_role("searchbox")).to_have_value("a&b")
    press(old, "Save the entry")
    expect(old.get_by_role("alert")).to_contain_text("loaded in an earlier session")
    press(old, "Save the entry")
    assert sql("SELECT name FROM vault") == [("entry",)]


def test_a_button_leaves_what_is_typed_in_another_form(tab):
    marquee = add_marquee()
    page = tab(f"/marquees/{marquee.id}")
    page.get_by_label("Registry password").fill("made-up")

    press(page, "Disable")

    expect(page.locator("h1")).to_contain_text("disabled")
    expect(page.get_by_label("Registry password")).to_have_value("made-up")
    press(page, "Enable")
    press(page, "Disable")
    assert fresh_marquee(marquee).status == "disabled"
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.get_by_role("link", name="Vault").click()
    expect(page.get_by_label("Registry password")).to_have_value("made-up")
    assert asked == ["beforeunload"]


@pytest.mark.parametrize("name", ["two  spaces", "cafe\u0301\xa0noir"])
def test_an_agent_is_deleted_by_its_name_as_the_page_shows_it(tab, name):
    page = unfold(tab(f"/agents/{add_agent(name).id}"))

    page.get_by_label("to confirm").fill("two spaces" if name[0] == "t" else "caf\xe9 noir")
    press(page, "Delete this Agent")

    assert sql("SELECT status FROM agents") == [("deleting",)]


def test_a_revoked_mana_agent_comes_back_only_when_asked(tab, configure):
    configure(mana_url="https://mana.test")
    users.set_platform_key(USER, admin_id(), "made-up")
    agent = add_agent(auth="mana")
    agent_actions.revoke(USER, agent.id)
    page = tab(f"/agents/{agent.id}")

    page.get_by_label("Main prompt").fill("Still revoked")
    press(page, "Save")
    expect(page.locator("h1")).to_contain_text("revoked")
    press(page, "Use its owner's platform key again")

    expect(page.locator("h1")).to_contain_text("authenticated")


def test_keeping_fewer_backups_asks_on_the_same_form(tab):
    chat = running_chat(add_marquee())
    sql("UPDATE chats SET volume = 'volume'")
    _, older = (add_backup(chat, days, "volume") for days in (1, 2))
    page = tab(f"/agents/{chat.agent_id}/backups")

    page.get_by_label("Keep the newest").fill("1")
    press(page, "Save")

    expect(page.get_by_role("alert")).to_contain_text(f"{older[:8]} (")
    page.keyboard.type("reviewer")
    press(page, "Save")
    assert sql("SELECT backups_kept FROM agents") == [(1,)]
