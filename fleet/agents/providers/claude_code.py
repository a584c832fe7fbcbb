"""Anthropic's Claude Code."""

from typing import Any

from fleet.agents.providers.entry import (
    WORKSPACE,
    Access,
    Login,
    Provider,
    adapter,
    install_adapter,
    option,
    present,
)

_OFFLINE = {"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_MODES = {
    "ask": "--permission-mode=manual",
    "edits": "--permission-mode=acceptEdits",
    "unattended": "--dangerously-skip-permissions",
}
# An `ask` rule outranks what a repository's own settings allow, and what it takes for harmless.
_ALWAYS_ASKING = {"permissions": {"ask": ["Bash", "Edit", "Write", "NotebookEdit"]}}


def _env(access: Access) -> dict[str, str]:
    # A rotating login is left to its file: from the environment the CLI could not refresh it.
    return present(
        ANTHROPIC_API_KEY=access.key,
        CLAUDE_CODE_OAUTH_TOKEN=access.oauth_token,
        ANTHROPIC_BASE_URL=access.url,
    )


def _launch(access: Access) -> dict[str, Any]:
    claude = ["claude", _MODES[access.approval], *option("--model", access.model)]
    mcp_tools = ",".join(f"mcp__{name}" for name in access.mcp)
    return {
        "new": claude,
        "resume": [*claude, "--continue"],
        "headless": [*claude, "--continue", "--print", *option("--allowedTools", mcp_tools)],
        "report": {
            "arguments": ["--output-format=json"],
            "replyKey": "result",
            "refusedKey": "permission_denials",
        },
        "acp": {
            "command": adapter("claude-agent-acp"),
            "env": present(
                CLAUDE_CODE_EXECUTABLE="/usr/local/bin/claude", ANTHROPIC_MODEL=access.model
            ),
            "meta": {"claudeCode": {"options": {"settings": _ALWAYS_ASKING}}},
            "asking": "default",
            "unattended": "default",
            "questions": True,
        },
        "signals": [
            {
                "state": state,
                "file": ".claude/sessions/{pid}.json",
                "pattern": f'"status": ?"{state}"',
            }
            for state in ("waiting", "busy")
        ],
        "env": _OFFLINE,
        "settings": {
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "hasSeenAutoDefaultNudge": True,
                "projects": {WORKSPACE: {"hasTrustDialogAccepted": True}},
                "customApiKeyResponses": {"approved": [access.key[-20:]], "rejected": []},
                "mcpServers": {name: link.usual() for name, link in access.mcp.items()},
            },
            ".claude/settings.json": {
                "skipDangerousModePermissionPrompt": access.unattended,
                "cleanupPeriodDays": 36500,  # 0 would mean "keep nothing"
            },
        },
    }


def _expiry(document: Any) -> float | None:
    login = document["claudeAiOauth"]
    return None if login.get("refreshToken") else float(login["expiresAt"]) / 1000


PROVIDER = Provider(
    name="claude-code",
    title="Claude Code",
    install="npm install --global @anthropic-ai/claude-code@2.1.358 && "
    + install_adapter("claude-agent-acp", "0.117.1"),
    prompt_path=".claude/rules/main.md",  # so that CLAUDE.md stays the Genie's own memory
    skills_path=".claude/skills",
    skills_need_front_matter=False,
    secret_paths=(".claude/.credentials.json", ".claude/backups"),
    secret_settings={".claude.json": ("customApiKeyResponses", "primaryApiKey")},
    credential_env=_env,
    launch=_launch,
    model_api="anthropic",
    takes_oauth_token=True,
    task_auth_modes=("api-key", "mana"),  # a subscription's terms may bar the adapter
    login=Login(
        command=("claude", "auth", "login"),
        path=".claude/.credentials.json",
        code_prompt="Paste code here",
        env=_OFFLINE,
        expiry=_expiry,
    ),
)
