"""Google's Gemini CLI."""

from typing import Any

from fleet.agents.providers.entry import (
    EVERY_AUTH_MODE,
    HOME,
    Access,
    Login,
    Provider,
    option,
    present,
)

_ENV = {"GEMINI_CLI_TRUST_WORKSPACE": "true", "NO_BROWSER": "true", "COLORTERM": "truecolor"}
_MODES = {"ask": [], "edits": ["--approval-mode=auto_edit"], "unattended": ["--yolo"]}
_POLICY = ".gemini/genie-tasks.toml"
# Without a pattern, it would run the commands that it takes for harmless all the same.
_ALWAYS_ASKING = {
    "rule": [
        {
            "toolName": "run_shell_command",
            "argsPattern": ".",
            "decision": "ask_user",
            "priority": 999,
        }
    ]
}


def _env(access: Access) -> dict[str, str]:
    return present(GEMINI_API_KEY=access.key, GOOGLE_GEMINI_BASE_URL=access.url)


def _settings(access: Access) -> dict[str, Any]:
    settings = {
        "security": {
            "auth": {"selectedType": "oauth-personal" if access.oauth else "gemini-api-key"}
        },
        "general": {"enableAutoUpdate": False, "sessionRetention": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False},
        # The first is where the CLI saves its memories, so the prompt gets a file of its own.
        "context": {"fileName": ["GEMINI.md", "GENIE.md"]},
        "mcpServers": {name: link.usual() for name, link in access.mcp.items()},
    }
    return {".gemini/settings.json": settings}


def _launch(access: Access) -> dict[str, Any]:
    asking = ["gemini", *option("--model", access.model)]
    gemini = [*asking, *_MODES[access.approval]]
    return {
        "new": gemini,
        "resume": [*gemini, "--resume=latest"],
        # A headless turn silently leaves out the tools that would need an approval.
        "headless": [
            *gemini,
            "--resume=latest",
            *(f"--allowed-tools=mcp_{name}_*" for name in access.mcp),
        ],
        "acp": {
            "command": [*asking, "--acp", f"--admin-policy={HOME}/{_POLICY}"],
            "asking": "default",
            "unattended": "default",
        },
        "report": {"refused": r'(?m)^Error executing tool (\w+): Tool "\1" not found'},
        "signals": [
            {"state": "waiting", "pattern": "Action Required"},
            {"state": "busy", "pattern": "Working|✦"},
        ],
        "env": _ENV,
        "settings": _settings(access) | {_POLICY: _ALWAYS_ASKING},
    }


def _expiry(document: Any) -> float | None:
    return None if document.get("refresh_token") else float(document["expiry_date"]) / 1000


PROVIDER = Provider(
    name="gemini",
    title="Gemini CLI",
    install="npm install --global @google/gemini-cli@0.72.0",
    prompt_path=".gemini/GENIE.md",
    skills_path=".gemini/skills",
    secret_paths=(".gemini/oauth_creds.json", ".gemini/google_accounts.json"),
    credential_env=_env,
    launch=_launch,
    model_api="gemini",
    task_auth_modes=EVERY_AUTH_MODE,
    login=Login(
        command=("gemini",),
        path=".gemini/oauth_creds.json",
        code_prompt="Enter the authorization code",
        advice="Google serves this login only with a Code Assist Standard or Enterprise licence. "
        "With another account, use an API key.",
        needs_one_of=("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"),
        env=_ENV,
        settings=_settings(Access(oauth=True)),
        expiry=_expiry,
    ),
)
