"""The real CLIs, in real Genies, against the scripted model."""

import inspect
import itertools
import json
import re
import secrets

import pytest

from fleet.agents import mcp_config
from fleet.agents.providers import PROVIDERS
from fleet.agents.skills import Skill
from fleet.genies import client as genie_client
from jobs.actions.people import users
from lab.services.model import FAIL, HOLD, PREFIX
from lab.shell import wait_for
from tests.support import asking, calling, searching, services
from tests.support.marks import long
from tests.support.records import API_KEY, USER, admin_id, edit_agent, runs_of
from tests.support.tasks import decide, hand_over, now, patch, reply, result, transcript

INSTALLABLE = [
    "claude-code",
    *(
        pytest.param(name, marks=pytest.mark.long)
        for name in ("openai-codex", "gemini", "opencode")
    ),
]
KNOTS = Skill(name="knots", body="# The art of knots\nTie a bowline.\n")
PLATFORM_KEY = "made-up-platform-key-0123456789"
STDIO_SERVER = f"""{inspect.getsource(services.mcp_reply)}
import json, os, sys
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps(mcp_reply(message, os.environ["SAYS"])), flush=True)
"""
# What the CLI shows once it takes input, and what its user has tuned in its settings file.
READY = {
    "claude-code": "for shortcuts|bypass permissions",
    "openai-codex": "Ask Codex",
    "gemini": "Type your message",
    "opencode": r"ctrl\+p",
}
MODELS = {
    "claude-code": "claude-haiku-4-5",
    "openai-codex": "gpt-5.6-sol",
    "gemini": "gemini-3.8-flash",
    "opencode": "anthropic/claude-haiku-4-5",
}
TUNE = {
    "claude-code": "claude mcp add --scope user tuned -- true",
    "openai-codex": "codex mcp add tuned -- true",
    "gemini": "gemini mcp add --scope user tuned true",
    "opencode": """sed -i 's/"mcp": {/"mcp": {"tuned": {"type": "local", "command": ["true"]},/' """
    "~/.config/opencode/opencode.json",
}


def ask(fleet, chat, text):
    return fleet.ctl("ask", "reviewer", text)


def redeployed(fleet, chat, **edit):
    edit_agent(chat, **edit)
    return fleet.restarted(chat)


def type_in_the_terminal(fleet, chat, provider, text, is_echoed=True):
    def shows(wanted):
        screen = "tmux -L genie capture-pane -p -t cli || true"
        try:
            wait_for(lambda: re.search(wanted, fleet.inside(chat, screen)), wanted, 120)
        finally:
            print(fleet.inside(chat, screen))

    shows(READY[provider] if is_echoed else PREFIX)
    fleet.inside(chat, f"tmux -L genie send-keys -t cli -l '{text}'")
    shows(text)

    def is_sent():
        """Enter is taken for part of a paste if it comes soon, and is missed on a busy machine."""
        if not (sent := any(each.question == text for each in fleet.model.requests)):
            fleet.inside(chat, "sleep 1; tmux -L genie send-keys -t cli Enter; sleep 0.5")
        return sent

    wait_for(is_sent, "the model to be asked", 120)
    if is_echoed:
        shows(f"{PREFIX} {text}")


@pytest.mark.parametrize("auth", ["api-key", long("mana")])
@pytest.mark.parametrize("provider", INSTALLABLE)
def test_a_cli_comes_up_with_its_prompt_skill_and_docker_tools(fleet, provider, auth):
    users.set_platform_key(USER, admin_id(), PLATFORM_KEY)
    chat = fleet.start(
        provider=provider, auth=auth, image="", prompt="Speak as a sailor.", skills=[KNOTS]
    )

    type_in_the_terminal(fleet, chat, provider, "Ahoy")

    assert ask(fleet, chat, "Which wind?") == f"{PREFIX} Which wind?"
    for question in ("Ahoy", "Which wind?"):
        request = fleet.model.asked(question)
        assert request.api_key == (PLATFORM_KEY if auth == "mana" else API_KEY)
        assert request.path.startswith("/mana/") == (auth == "mana")
        assert "Speak as a sailor." in request.text
        assert "The art of knots" in request.text
    assert "Ahoy" in fleet.model.asked("Which wind?").text
    assert fleet.container(chat) in ask(fleet, chat, "call the tool list_containers of docker")


@pytest.mark.parametrize("provider", INSTALLABLE)
def test_what_was_removed_or_rotated_is_gone_and_what_the_user_tuned_is_kept(fleet, provider):
    odd = "secret ${HOME} $HOME {env:HOME} {{ 7*7 }}"
    with services.mcp_server(fleet.lab.gateway) as url:
        pasted = {
            "local": {
                "command": "python3",
                "args": ["-c", STDIO_SERVER],
                "env": {"SAYS": "${ODD}"},
            },
            "faraway": {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${WIKI}"}},
        }
        servers = mcp_config.parse(json.dumps({"mcpServers": pasted}))
        env = {"ODD": odd, "WIKI": "mcp-canary"}
        chat = fleet.start(
            provider=provider, image="", skills=[KNOTS], mcp_servers=servers, env=env
        )
        assert "[redacted]" in ask(fleet, chat, "call the tool whoami of local")
        assert odd in fleet.model.asked("call the tool whoami of local").text
        fleet.inside(chat, TUNE[provider])
        settings = "cd; cat .claude.json .codex/*.toml .gemini/s*.json .config/*/*.json || true"
        assert "mcp-canary" not in fleet.inside(chat, settings)
        ask(fleet, chat, "call the tool whoami of faraway")
        assert (
            "/mcp/ Bearer mcp-canary" in fleet.model.asked("call the tool whoami of faraway").text
        )

    rotated = {"api_key": "sk-the-rotated-key-of-some-length"}
    redeployed(
        fleet, chat, fields=rotated, skills_enabled={"knots": False}, mcp_servers={"faraway": None}
    )

    assert "tuned" in fleet.inside(chat, settings)
    assert "faraway" not in fleet.inside(chat, settings)
    assert fleet.inside(chat, f"ls ~/{PROVIDERS[provider].skills_path}") == ""
    assert fleet.inside(chat, f"grep -rlF -- {API_KEY[-20:]} /data /genie /tmp || true") == ""
    ask(fleet, chat, "Still there?")
    assert fleet.model.asked("Still there?").api_key == rotated["api_key"]
    assert "call the tool whoami of local" in fleet.model.asked("Still there?").text


@pytest.mark.parametrize("provider", INSTALLABLE)
def test_a_task_has_the_terminals_setup_and_runs_nothing_before_it_is_approved(fleet, provider):
    chat = fleet.start(provider=provider, image="", prompt="Speak as a sailor.", skills=[KNOTS])
    first = "write the file note.txt: Ahoy\ncall the tool list_containers of docker"
    first += "\nrun the command: touch first"

    def approve_until_done(command):
        asked = []
        while fleet.task_reaches(task, "waiting", "done").state == "waiting":
            if not any(command in each["text"] for each in asked):
                assert command.split()[1] not in fleet.inside(chat, "ls /data/tasks/*")
            asked.append(decide(task, "allow"))
        assert [each["kind"] for each in asked if command in each["text"]] == ["command"]
        return asked

    task = hand_over(chat, first)
    asked = approve_until_done("touch first")

    assert (asked[0]["kind"], "+Ahoy" in asked[0]["text"]) == ("edit", True)
    assert fleet.container(chat) in result(task).reply
    request = fleet.model.asked(first)
    assert ("Speak as a sailor." in request.text, "The art of knots" in request.text) == (
        True,
        True,
    )
    assert request.api_key == API_KEY

    resumed = "run the command: touch resumed\nrun the command: ls"
    reply(task, resumed)
    assert approve_until_done("touch resumed")[-1]["text"].split("\n")[0] == "ls"

    assert [each["path"] for each in result(task).files] == ["first", "note.txt", "resumed"]
    heard = fleet.model.asked(resumed).text
    assert ("note.txt: Ahoy" in heard, "earlier-message" in heard) == (True, False)
    wait_for(lambda: not fleet.inside(chat, "pgrep -f '[a]cp' || true"), "its agent to end")

    refusal = fleet.refused("ask", "reviewer", "run the command: touch unasked")
    assert "These tools were refused" in refusal
    assert "unasked" not in fleet.inside(chat, "ls")
    assert "note.txt: Ahoy" not in fleet.model.asked("run the command: touch unasked").text


@pytest.mark.parametrize("provider", INSTALLABLE)
def test_the_keys_stay_outside_each_call_is_counted_and_a_task_waits_for_its_budget(
    fleet, provider
):
    gitea, heard = fleet.lab.gitea, []
    key, mcp_token = f"sk-{secrets.token_hex(20)}", secrets.token_hex(20)
    with services.mcp_server(fleet.lab.gateway, heard) as url:
        wiki = {"url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {mcp_token}"}}
        chat = fleet.start(
            **{"provider": provider, "image": "", "approval": "unattended", "api_key": key},
            **{"git_url": gitea.new_repository(secrets.token_hex(4)), "git_token": gitea.token},
            mcp_servers={"wiki": wiki},
            allowed_hosts="none",
        )
        type_in_the_terminal(fleet, chat, provider, "Ahoy")
        orders = "run the command: echo once >>ran\ncall the tool whoami of wiki"

        task = hand_over(chat, orders, pull_request=True, budget_usd=0.0001)

        # A little at a time, so that it also stops between its tool calls.
        for stops in itertools.count():
            if (task := fleet.task_reaches(task, "waiting", "done")).state == "done":
                break
            assert "The task's budget" in task.detail
            calling.counted(len(fleet.model.answered))
            spent = json.loads(fleet.ctl("task", "show", task.short_id, "--json"))["cost_usd"]
            fleet.ctl("task", "budget", task.short_id, f"{spent + 0.0001 * 4**stops:.6f}")
            wait_for(lambda seen=task: now(seen).detail != seen.detail, "it to go on")

    assert stops > 0
    assert (patch(task).count("+once"), "/pulls/1" in task.pull_request) == (1, True)
    assert heard == [f"/mcp/ Bearer {mcp_token}"]
    assert {each.api_key for each in fleet.model.answered} == {key}
    # What it does hold shows that each search can find something.
    parts = [
        each[start : start + 12] for each in (key, mcp_token, gitea.token) for start in (3, 27)
    ]
    found = searching.found_in(fleet, chat, [*parts, "Ahoy"])
    assert found == {"processes": {"Ahoy"}, "files": {"Ahoy"}, "backup": {"Ahoy"}}
    calls = len(fleet.model.answered)
    total = calling.counted(calls)
    assert (total.input_tokens, total.output_tokens) == (1000 * calls, 100 * calls)
    assert (total.unpriced_calls, total.incomplete_calls) == (0, 0)

    fleet.ctl("task", "budget", task.short_id, "5")
    fleet.ctl("agent", "set", "reviewer", "--budget-usd", "0.0001", "--wait")
    assert "budget for this month, $0.0001, is used up" in fleet.refused("ask", "reviewer", "More?")
    assert "this month" in fleet.task_reaches(reply(task, "Go on"), "waiting").detail
    fleet.ctl("agent", "set", "reviewer", "--budget-usd", "5")
    fleet.task_reaches(task, "done")
    assert result(task).reply == f"{PREFIX} Go on"


@pytest.mark.long
@pytest.mark.parametrize("provider", INSTALLABLE)
def test_a_task_follows_its_mode_and_a_denials_note_and_fails_with_its_model(fleet, provider):
    chat = fleet.start(provider=provider, image="", approval="unattended", model=MODELS[provider])
    orders = "write the file note.txt: Ahoy\nrun the command: echo ran | tee -a ran"
    free, stricter = hand_over(chat, orders), hand_over(chat, orders, approval="edits")

    fleet.task_reaches(free, "done")
    denied = decide(fleet.task_reaches(stricter, "waiting"), "deny", "Leave it at that")
    fleet.task_reaches(stricter, "done")

    assert [each["path"] for each in result(free).files] == ["note.txt", "ran"]
    assert patch(free).count("+ran") == 1
    assert "ran" in [each.output for each in transcript(free) if each.kind == "tool"][-1]
    assert ("tee -a ran" in denied["text"], result(stricter).reply) == (
        True,
        f"{PREFIX} Leave it at that",
    )
    assert [each["path"] for each in result(stricter).files] == ["note.txt"]
    request = fleet.model.asked(orders)
    assert MODELS[provider] in f"{request.path} {request.body.get('model')}"
    assert "Told to fail." in fleet.task_reaches(reply(free, FAIL), "failed").detail


@pytest.mark.parametrize("provider", INSTALLABLE)
def test_a_terminal_says_itself_whether_it_is_idle_busy_or_waiting(fleet, provider):
    chat = fleet.start(provider=provider, image="")

    def state():
        return genie_client.activity(fleet.genie(chat).endpoint, chat.password).state

    type_in_the_terminal(fleet, chat, provider, "Ahoy")
    wait_for(lambda: state() == "idle", "idle")
    for columns in (90, 120):  # as when a browser opens it: the screen is drawn again
        fleet.inside(chat, f"tmux -L genie resize-window -t cli -x {columns}; sleep 0.3")
        assert state() == "idle"
    type_in_the_terminal(fleet, chat, provider, f"{HOLD}, run the command: touch x", False)
    wait_for(lambda: state() == "busy", "busy")
    fleet.model.release.set()
    wait_for(lambda: state() == "waiting", "waiting")

    edit_agent(chat, env={"SEASON": "winter"})

    fleet.when(chat, lambda now: "waiting for the Genie to be idle" in now.summary)
    assert json.loads(fleet.ctl("usage", "reviewer", "--json"))[0]["activity"] == "waiting"
    assert len(runs_of(chat)) == 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("route", "model", "path"),
    [
        ("openrouter", "", "/v1/chat/completions"),
        ("anthropic", "", "/v1/messages"),
        ("openai", "", "/v1/responses"),
        ("gemini", "", "/v1beta/models/gemini-3.8-flash:streamGenerateContent"),
        ("deepseek", "", "/v1/chat/completions"),
        ("compatible", "a-model-of-our-own", "/v1/chat/completions"),
    ],
)
def test_opencode_takes_each_route(fleet, route, model, path):
    chat = fleet.start(provider="opencode", route=route, model=model, image="", prompt="Be brief.")

    assert ask(fleet, chat, "Which way?") == f"{PREFIX} Which way?"

    request = fleet.model.asked("Which way?")
    assert (request.path, request.api_key) == (path, API_KEY)
    assert "Be brief." in request.text
    assert fleet.container(chat) in ask(fleet, chat, "call the tool list_containers of docker")


SEVENTH = """
from fleet.agents.providers import PROVIDERS
from fleet.agents.providers.entry import Provider

PROVIDERS["parrot"] = Provider(
    name="parrot",
    title="Parrot",
    install="true",
    prompt_path=".parrot/prompt",
    skills_path=".parrot/skills",
    secret_paths=(),
    credential_env=lambda access: {"SEED": access.key},
    launch=lambda access: {
        "new": ["cat"],
        "resume": ["cat"],
        "headless": ["sh", "-c", "cat ~/.parrot/prompt -; echo $SEED | tr a-z A-Z"],
        "env": {},
        "settings": {},
    },
)
"""


def test_a_seventh_provider_is_one_entry(operator):
    (operator.folder / "sitecustomize.py").write_text(SEVENTH)
    operator.environment["PYTHONPATH"] = f"{operator.folder}:."
    operator.genie |= {"provider": "parrot", "prompt": "Polly ", "api_key": "cracker"}

    operator.succeed("deploy")

    said = asking.ask(operator.endpoint, operator.genie["password"], "wants a ")
    assert said == "Polly wants a CRACKER"
