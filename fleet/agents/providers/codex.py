"""OpenAI's Codex."""

import json
from typing import Any

from fleet.agents.providers.entry import (
    DEVICE_CODES,
    EVERY_AUTH_MODE,
    HOME,
    WORKSPACE,
    Access,
    Login,
    McpLink,
    Provider,
    adapter,
    install_adapter,
    option,
    present,
)

_FOR_TASKS = {
    "features": {"omit_skill_descriptions": False},
    "mcp_optional_startup_grace_ms": 30000,
}
# In its log: an approval that nobody could give, or the sandbox that cannot start in a Genie.
_REFUSED = (
    r"(?m)^(?:\S+Z ERROR codex_core::tools::router: error=(\w+) failed.*approval request failed"
    r"|(patch): declined$|(bwrap): No permissions to create)"
)


def _env(access: Access) -> dict[str, str]:
    return present(OPENAI_API_KEY=access.key)


def _server(link: McpLink) -> dict[str, Any]:
    return link.usual() if link.command else {"url": link.url}


def _launch(access: Access) -> dict[str, Any]:
    codex = ["codex", *option("--model", access.model), "--disable=omit_skill_descriptions"]
    config: dict[str, Any] = {
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "features": {"daemon_auto_start": False, "shell_snapshot": False},
        "projects": {WORKSPACE: {"trust_level": "trusted"}},
        "mcp_servers": {name: _server(link) for name, link in access.mcp.items()},
    }
    if access.unattended:
        config |= {"approval_policy": "never", "sandbox_mode": "danger-full-access"}
    if not access.oauth:
        # As a provider of its own, the key comes from the environment and no sign-in is asked for.
        endpoint = {"name": "Genie", "env_key": "OPENAI_API_KEY", "wire_api": "responses"}
        endpoint["base_url"] = access.url_with("/v1") or "https://api.openai.com/v1"
        config |= {"model_provider": "genie", "model_providers": {"genie": endpoint}}
    headless = [
        *codex,
        *(f'--config=mcp_servers.{n}.default_tools_approval_mode="approve"' for n in access.mcp),
        "--config=mcp_optional_startup_grace_ms=30000",  # or the turn begins without its tools
        *("exec", "--skip-git-repo-check"),
    ]
    return {
        "new": codex,
        "resume": [*codex, "resume", "--last"],
        "headless": [*headless, "resume", "--last", "-"],
        "fork": {
            "when": r"thread (\S+) already has an active writer",
            "command": [*headless, "fork", "{conversation}", "-"],
        },
        "report": {"refused": _REFUSED},
        "acp": {
            "command": adapter("codex-acp"),
            "env": {
                "CODEX_PATH": "/usr/local/bin/codex",
                "CODEX_CONFIG": json.dumps(present(model=access.model) | _FOR_TASKS),
                "INITIAL_AGENT_MODE": "read-only",
            },
            # Or it has a second thread name the task. That one gets the prompt and the terminal's
            # mode, so it can carry the prompt out too, and without asking.
            "title": "Task",
            "asking": "read-only",
            "unattended": "agent-full-access",  # its sandbox cannot start in a Genie
        },
        "signals": [
            {"state": "waiting", "pattern": "Action Required"},
            {"state": "busy", "pattern": "[\u2801-\u28ff]"},  # its spinner is made of Braille
        ],
        "env": {"CODEX_HOME": f"{HOME}/.codex"},
        "settings": {".codex/config.toml": config},
    }


PROVIDER = Provider(
    name="openai-codex",
    title="Codex",
    install="npm install --global @openai/codex@0.177.4 && "
    + install_adapter("codex-acp", "2.14.1"),
    prompt_path=".codex/AGENTS.md",
    skills_path=".agents/skills",
    secret_paths=(".codex/auth.json", ".codex/shell_snapshots"),
    credential_env=_env,
    launch=_launch,
    model_api="openai",
    task_auth_modes=EVERY_AUTH_MODE,
    login=Login(
        command=("codex", "login", "--device-auth"), path=".codex/auth.json", advice=DEVICE_CODES
    ),
)
