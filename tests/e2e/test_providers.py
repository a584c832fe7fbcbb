"""The real CLIs, in real Genies, against the scripted model."""

import inspect
import json

import pytest

from fleet.agents import mcp_config
from fleet.agents.providers import PROVIDERS
from fleet.agents.skills import Skill
from fleet.genies import client as genie_client
from jobs.actions import chats, users
from lab.services.model import PREFIX
from lab.shell import wait_for
from tests.support import services
from tests.support.marks import long
from tests.support.records import API_KEY, USER, admin_id, edit_agent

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
    "claude-code": "for shortcuts",
    "openai-codex": "Ask Codex",
    "gemini": "Type your message",
    "opencode": "ctrl+p",
}
TUNE = {
    "claude-code": "claude mcp add --scope user tuned -- true",
    "openai-codex": "codex mcp add tuned -- true",
    "gemini": "gemini mcp add --scope user tuned true",
    "opencode": """sed -i 's/"mcp": {/"mcp": {"tuned": {"type": "local", "command": ["true"]},/' """
    "~/.config/opencode/opencode.json",
}


def ask(fleet, chat, text):
    return genie_client.ask(fleet.genie(chat).endpoint, chat.password, text)


def redeployed(fleet, chat, **edit):
    edit_agent(chat, **edit)
    return fleet.until(chats.restart(USER, chat.id), "running")


def type_in_the_terminal(fleet, chat, provider, text):
    def shows(wanted):
        screen = "tmux -L genie capture-pane -p -t cli || true"
        try:
            wait_for(lambda: wanted in fleet.inside(chat, screen), wanted, 120)
        finally:
            print(fleet.inside(chat, screen))

    shows(READY[provider])
    fleet.inside(chat, f"tmux -L genie send-keys -t cli -l '{text}'")
    shows(text)
    fleet.inside(chat, "sleep 1; tmux -L genie send-keys -t cli Enter")  # sooner, it is a paste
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
            "local": {"command": "python3", "args": ["-c", STDIO_SERVER], "env": {"SAYS": odd}},
            "faraway": {"url": f"{url}/mcp", "headers": {"Authorization": "Bearer mcp-canary"}},
        }
        servers = mcp_config.parse(json.dumps({"mcpServers": pasted}))
        chat = fleet.start(provider=provider, image="", skills=[KNOTS], mcp_servers=servers)
        assert odd in ask(fleet, chat, "call the tool whoami of local")
        fleet.inside(chat, TUNE[provider])
        settings = "cd; cat .claude.json .codex/*.toml .gemini/s*.json .config/*/*.json || true"
        assert "mcp-canary" not in fleet.inside(chat, settings)
        assert "/mcp Bearer mcp-canary" in ask(fleet, chat, "call the tool whoami of faraway")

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
        "headless": ["sh", "-c", "cat ~/.parrot/prompt -; echo $SEED"],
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

    reply = genie_client.ask(operator.endpoint, operator.genie["password"], "wants a ")
    assert reply == "Polly wants a cracker"
