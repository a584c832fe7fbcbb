import json
import re

import pytest
from playwright.sync_api import expect

from fleet.errors import FleetError
from fleet.store import agents as stored
from fleet.store import logins as stored_logins
from jobs.actions import agents, chats, logins
from lab.shell import wait_for
from tests.support.host import LIGHT
from tests.support.records import USER, add_agent, do, kinds, sql

FILE = "~/.claude/.credentials.json"


def credentials(refresh_token):
    return json.dumps({"claudeAiOauth": {"refreshToken": refresh_token, "expiresAt": 1}})


SCRIPTED_LOGIN = f"""#!/bin/sh
[ "$1" = auth ] || exec cat
echo 'Visit https://provider.test/oauth/authorize?state=<b>1'
for try in 1 2; do
  printf 'Paste code here if prompted > '; read -r code
  [ "$code" = 'right $code' ] || continue
  mkdir -p ~/.claude; echo '{credentials("scripted")}' >{FILE}; exit
done
echo 'Invalid code'; exit 1
"""


@pytest.fixture
def scripted(fleet):
    image = fleet.mq1.image_with("genie-scripted-login:test", "claude", SCRIPTED_LOGIN)
    return add_agent(auth="oauth", api_key="", image=image)


def open_dialog(fleet, page, agent):
    page.goto(f"{fleet.plane.url}/agents/{agent.id}")
    page.get_by_role("button", name="Log in on mq1").click()
    return page.get_by_role("dialog")


def send(dialog, code):
    dialog.get_by_label("The code").fill(code)
    dialog.get_by_role("button", name="Send the code").click()


def nothing_is_left(fleet):
    wait_for(lambda: not fleet.mq1.containers(), "the login's container to go", 30)
    return sql("SELECT FROM logins") == []


@pytest.mark.parametrize(
    ("provider", "url"),
    [
        ("claude-code", r"^https://claude\.ai/oauth/authorize\?\S{20,}$"),
        pytest.param(
            "gemini",
            r"https://accounts\.google\.com/\S+googleusercontent\.com\S*$",
            marks=pytest.mark.long,
        ),
    ],
)
def test_the_dialog_shows_the_url_that_the_real_cli_prints_and_cancels(fleet, page, provider, url):
    env = {"GOOGLE_CLOUD_PROJECT": "made-up"}
    dialog = open_dialog(
        fleet, page, add_agent(provider=provider, auth="oauth", api_key="", env=env)
    )

    expect(dialog.get_by_role("link")).to_have_attribute("href", re.compile(url))
    expect(dialog.get_by_label("The code")).to_be_visible()

    dialog.get_by_role("button", name="Cancel").click()
    assert nothing_is_left(fleet)


def test_what_a_login_needs_is_said_before_it(fleet, page, tmp_path):
    add_agent("gemini", provider="gemini", auth="oauth", api_key="")
    (tmp_path / "file").write_text('{"refresh_token": "made-up"}')
    for how in ([], ["--file", tmp_path / "file"]):
        said = fleet.refused("login", "gemini", "--on", "mq1", *how)
        assert "Set GOOGLE_CLOUD_PROJECT" in said and "Code Assist Standard" in said
    assert nothing_is_left(fleet)

    codex = add_agent(provider="openai-codex", auth="oauth", api_key="")
    page.goto(f"{fleet.plane.url}/agents/{codex.id}")
    expect(page.locator("#logins")).to_contain_text("turn on device code login")


# As its users report it. The real one has never been run.
ANTIGRAVITY = """#!/bin/sh
printf 'Select login method:\\n> 1. Google OAuth\\n  2. Use a Google Cloud project\\n'; read -r _
echo 'Visit https://provider.test/o/oauth2/auth'; printf 'The authorization code: '; read -r code
mkdir -p ~/.gemini/antigravity-cli; cd ~/.gemini/antigravity-cli
echo "{\\"token\\": \\"$code\\"}" >antigravity-oauth-token
"""


@pytest.mark.long
def test_antigravitys_first_menu_is_answered(fleet):
    image = fleet.mq1.image_with("genie-scripted-agy:test", "agy", ANTIGRAVITY)
    agent = add_agent(provider="antigravity", auth="oauth", api_key="", image=image)

    fleet.ctl("login", "reviewer", "--on", "mq1", stdin="the code\n")

    assert "the code" in do(stored_logins.find, agent.id, fleet.marquee().id).file
    wait_for(lambda: not fleet.mq1.containers(), "the login's container to go", 30)


@pytest.mark.long
def test_opencodes_default_model_under_a_chatgpt_login_is_one_that_it_offers_there(fleet):
    agent, marquee = add_agent(provider="opencode"), fleet.marquee()
    login = {"type": "oauth", "access": "made-up", "refresh": "made-up", "expires": 9e12}
    logins.store(USER, agent.id, marquee.id, json.dumps({"openai": login}))
    chat = fleet.until(chats.start(USER, agent.id, marquee.id).chat, "running")

    chosen = fleet.inside(chat, "jq -r .model ~/.config/opencode/opencode.json")
    # Without our settings, which declare the model whatever it is.
    offered = fleet.inside(
        chat, "XDG_CONFIG_HOME=/tmp/none opencode models openai </dev/null"
    ).split()

    assert (chosen in offered, "openai/gpt-5.2" in offered) == (True, False)


def test_a_wrong_code_can_be_followed_by_the_right_one(fleet, page, scripted):
    dialog = open_dialog(fleet, page, scripted)
    expect(dialog.get_by_role("link")).to_contain_text("state=<b>1")

    send(dialog, "wrong")
    expect(dialog.get_by_role("status")).to_have_text("That code was not accepted.")
    send(dialog, " right $code ")

    expect(page.locator("h1")).to_contain_text("authenticated")
    chat = fleet.until(chats.start(USER, scripted.id, fleet.marquee().id).chat, "running")
    assert json.loads(fleet.inside(chat, f"cat {FILE}")) == json.loads(credentials("scripted"))
    assert fleet.inside(chat, f"stat -c %a {FILE}; echo $ANTHROPIC_API_KEY") == "600"
    assert fleet.mq1.containers() == [fleet.container(chat)]


def test_a_login_that_fails_says_what_the_cli_said(fleet, scripted):
    said = fleet.refused("login", "reviewer", "--on", "mq1", stdin="wrong\nwrong again\n")

    assert "Open https://provider.test/oauth/authorize" in said
    assert "The login failed: Invalid code" in said
    assert nothing_is_left(fleet)


@pytest.mark.long
def test_a_login_that_is_left_alone_times_out(fleet, page, scripted):
    with fleet.with_settings(login_seconds=12):
        dialog = open_dialog(fleet, fleet.log_in(page), scripted)

        expect(dialog.get_by_role("status")).to_contain_text("The login timed out")
        assert nothing_is_left(fleet)


def stored_token(chat):
    login = do(stored_logins.find, chat.agent_id, chat.marquee_id)
    return json.loads(login.file)["claudeAiOauth"]["refreshToken"]


def test_a_refreshed_token_survives_and_a_second_marquee_needs_its_own_login(fleet, tmp_path):
    agent = add_agent(image=LIGHT)
    (tmp_path / "login.json").write_text(credentials("first") + "\n", "utf-8-sig", newline="\r\n")
    fleet.ctl("login", "reviewer", "--on", "mq1", "--file", tmp_path / "login.json")
    chat = fleet.until(chats.start(USER, agent.id, fleet.marquee().id).chat, "running")

    # Refreshed just before its container is lost, so the database still has the older one.
    container = fleet.container(chat)
    fleet.mq1.sh(f"docker exec -i {container} sh", f"echo '{credentials('second')}' >{FILE}")
    fleet.mq1.sh(f"docker rm --force {container}")
    recovered = fleet.when(chat, lambda now: now.applied_generation > chat.generation, guarded=True)
    assert "second" in fleet.inside(chat, f"cat {FILE}")
    fleet.guard(lambda: stored_token(chat) == "second", "the copy back")
    assert "drift" not in kinds(recovered)

    with pytest.raises(FleetError, match="needs a login of its own on mq2"):
        chats.start(USER, agent.id, fleet.marquee("mq2").id)

    fleet.inside(chat, f"echo '{credentials('third')}' >{FILE}")
    fleet.until(chats.purge(USER, chat.id, "reviewer"), "stopped")
    assert "third" in fleet.inside(fleet.start_again(chat), f"cat {FILE}")


@pytest.mark.long
def test_a_login_that_ends_expires_the_agent_until_it_logs_in_again(fleet):
    agent, marquee = add_agent(image=LIGHT), fleet.marquee()
    logins.store(USER, agent.id, marquee.id, credentials("first"))
    chat = fleet.until(chats.start(USER, agent.id, marquee.id).chat, "running")

    fleet.inside(chat, f"rm {FILE}")
    fleet.guard(lambda: do(stored.get, agent.id).current_status == "expired", "the expiry")
    assert "expired" in fleet.refused("restart", "reviewer")

    logins.store(USER, agent.id, marquee.id, credentials("anew"))
    assert "anew" in fleet.inside(fleet.until(chat, "running"), f"cat {FILE}")

    agents.revoke(USER, agent.id)
    fleet.until(chat, "stopped")
    assert fleet.mq1.stored(agent.id, "home/.claude/.credentials.json") is None
    assert sql("SELECT FROM logins") == []
