"""What each provider's Genie is given. For Cursor and Antigravity this is all that is tested."""

import json
import uuid

import pytest
import yaml

from fleet.agents import mcp_config
from fleet.agents.providers import PROVIDERS
from fleet.deploy import runtime_config, staging
from fleet.deploy.genie_file import GenieFile
from fleet.genies.target import Target

KEYS = {"api_key": "the-api-key", "platform_key": "the-platform-key"}


def genie(provider, **fields):
    return GenieFile(id=uuid.uuid4(), slot=0, name="x", provider=provider, **KEYS | fields)


def rendered(provider, **fields):
    return yaml.safe_load(
        runtime_config.render(genie(provider, **fields), Target("i", "c", "a", 0), False)
    )


@pytest.mark.parametrize(
    ("provider", "variable", "with_mana"),
    [
        ("claude-code", "ANTHROPIC_API_KEY", {"ANTHROPIC_BASE_URL": "https://mana.test"}),
        ("gemini", "GEMINI_API_KEY", {"GOOGLE_GEMINI_BASE_URL": "https://mana.test"}),
        ("openai-codex", "OPENAI_API_KEY", {}),
        ("opencode", "OPENROUTER_API_KEY", {}),
        ("cursor", "CURSOR_API_KEY", None),
        ("antigravity", "GEMINI_API_KEY", None),
    ],
)
def test_each_mode_passes_on_its_own_secret_and_no_other(provider, variable, with_mana, configure):
    configure(mana_url="https://mana.test")
    by_mode = {auth: rendered(provider, auth=auth) for auth in ("api-key", "oauth", "mana")}

    assert {auth: each["credentialEnv"] for auth, each in by_mode.items()} == {
        "api-key": {variable: "the-api-key"},
        "oauth": {},
        "mana": {} if with_mana is None else {variable: "the-platform-key", **with_mana},
    }
    assert "the-api-key" not in json.dumps([by_mode["oauth"], by_mode["mana"]])
    assert ("mana.test" in json.dumps(by_mode["mana"])) == (with_mana is not None)
    assert PROVIDERS[provider].image == f"genie-runtime:{provider}-latest"


@pytest.mark.parametrize(
    ("provider", "prompt_path", "prompt", "skills_path", "mcp_file", "remote"),
    [
        (
            *(
                "cursor",
                "../workspace/.cursor/rules/main.mdc",
                "---\nalwaysApply: true\n---\nBe brief.",
            ),
            *(
                ".cursor/skills",
                ".cursor/mcp.json",
                {"type": "http", "url": "https://tools.test/mcp"},
            ),
        ),
        (
            *("antigravity", ".gemini/GEMINI.md", "Be brief.", ".gemini/config/skills"),
            *(".gemini/config/mcp_config.json", {"serverUrl": "https://tools.test/mcp"}),
        ),
    ],
)
def test_staged_files(tmp_path, provider, prompt_path, prompt, skills_path, mcp_file, remote):
    (tmp_path / "knots.md").write_text("# The art of knots\n")
    fields = {
        "prompt": "Be brief.",
        "skills": [{"path": tmp_path / "knots.md"}],
        "mcp_servers": {"tools": {"url": "https://tools.test/mcp"}},
    }

    staging.gather(genie(provider, **fields), tmp_path / "staged", recovery=False)
    launch = rendered(provider, **fields)["launch"]

    assert (tmp_path / "staged/main.md").read_text() == prompt
    skill = (tmp_path / "staged/skills/knots/SKILL.md").read_text()
    assert skill == "---\nname: knots\ndescription: The art of knots\n---\n# The art of knots\n"
    assert (launch["promptPath"], launch["skillsPath"]) == (prompt_path, skills_path)
    docker = {"command": "genie", "args": ["mcp", "docker"]}
    assert launch["settings"][mcp_file] == {"mcpServers": {"docker": docker, "tools": remote}}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_only_unattended_mode_skips_approvals_and_the_model_is_passed_on(provider):
    ask, unattended = (
        rendered(provider, approval=mode, model="m-1")["launch"] for mode in ("ask", "unattended")
    )
    switches = ("--dangerously", "--yolo", "--force", "danger-full-access", '"bash": "allow"')

    assert [
        any(each in json.dumps(launch) for each in switches) for launch in (ask, unattended)
    ] == [False, True]
    assert "m-1" in json.dumps(ask)


@pytest.mark.parametrize(
    ("urls", "fields", "servers"),
    [
        (True, {"platform_key": ""}, ["docker"]),
        (False, {"gitea_token": "t"}, ["docker"]),
        (True, {"gitea_token": "t", "github_token": "t"}, ["docker", "fibe", "github", "gitea"]),
        (False, {"github_installations": [1, 2]}, ["docker", "github", "github-2"]),
    ],
)
def test_which_mcp_servers_are_wired(configure, urls, fields, servers):
    if urls:
        configure(fibe_mcp_url="https://fibe.test/mcp", gitea_mcp_url="https://gitea.test/mcp")

    assert list(rendered("claude-code", **fields)["mcpServers"]) == servers


def test_pasted_servers_are_read_in_any_clients_dialect():
    pasted = {
        "a": {"command": "npx", "args": ["-y", 3], "env": {"PORT": 80}, "autoApprove": []},
        "b": {"type": "streamable-http", "url": "https://b.test"},
        "c": {"type": "SSE", "serverUrl": "https://c.test"},
        "d": {"command": "x", "disabled": True},
    }

    servers = mcp_config.parse(json.dumps({"mcpServers": pasted}))

    assert {name: each.type for name, each in servers.items()} == {
        "a": "stdio",
        "b": "http",
        "c": "sse",
        "d": "stdio",
    }
    assert list(rendered("claude-code", mcp_servers=servers)["mcpServers"]) == ["docker", *"abc"]
    assert (servers["a"].args, servers["a"].env) == (("-y", "3"), {"PORT": "80"})
