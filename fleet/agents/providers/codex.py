"""OpenAI's Codex."""

from typing import Any

from fleet.agents.providers.entry import (
    WORKSPACE,
    Access,
    Login,
    McpLink,
    Provider,
    option,
    present,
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
        "env": {"CODEX_HOME": "/data/home/.codex"},
        "settings": {".codex/config.toml": config},
    }


PROVIDER = Provider(
    name="openai-codex",
    title="Codex",
    install="npm install --global @openai/codex@0.177.4",
    prompt_path=".codex/AGENTS.md",
    skills_path=".agents/skills",
    secret_paths=(".codex/auth.json", ".codex/shell_snapshots"),
    credential_env=_env,
    launch=_launch,
    login=Login(command=("codex", "login", "--device-auth"), path=".codex/auth.json"),
)
