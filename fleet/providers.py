"""Every provider, reduced to data. Nothing else in the pipeline names one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fleet.errors import FleetError

WORKSPACE = "/data/workspace"


@dataclass(frozen=True)
class Access:
    """How an Agent reaches its model."""

    api_key: str
    model: str
    model_url: str
    unattended: bool


@dataclass(frozen=True)
class Provider:
    """Paths are relative to the Genie's home."""

    name: str
    title: str
    install: str  # the image's shell command that installs the pinned CLI
    prompt_path: str
    skills_path: str
    secret_paths: tuple[str, ...]
    secret_settings: Mapping[str, tuple[str, ...]]  # JSON file: its keys that derive from a secret
    credential_env: Callable[[Access], dict[str, str]]
    launch: Callable[[Access], dict[str, Any]]

    @property
    def image(self) -> str:
        return f"genie-runtime:{self.name}-latest"


def _claude_env(access: Access) -> dict[str, str]:
    env = {"ANTHROPIC_API_KEY": access.api_key, "ANTHROPIC_BASE_URL": access.model_url}
    return {name: value for name, value in env.items() if value}


def _claude_launch(access: Access) -> dict[str, Any]:
    claude = ["claude", "--permission-mode=manual"]
    if access.unattended:
        claude = ["claude", "--dangerously-skip-permissions"]
    if access.model:
        claude.append(f"--model={access.model}")
    return {
        "new": claude,
        "resume": [*claude, "--continue"],
        "headless": [*claude, "--continue", "--print"],
        "env": {"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        "settings": {
            ".claude.json": {
                "hasCompletedOnboarding": True,
                "hasSeenAutoDefaultNudge": True,
                "projects": {WORKSPACE: {"hasTrustDialogAccepted": True}},
                "customApiKeyResponses": {"approved": [access.api_key[-20:]], "rejected": []},
            },
            ".claude/settings.json": {
                "skipDangerousModePermissionPrompt": access.unattended,
                "cleanupPeriodDays": 36500,  # 0 would mean "keep nothing"
            },
        },
    }


PROVIDERS = {
    provider.name: provider
    for provider in [
        Provider(
            name="claude-code",
            title="Claude Code",
            install="npm install --global @anthropic-ai/claude-code@2.1.358",
            # A rule file, so that CLAUDE.md stays the Genie's own memory.
            prompt_path=".claude/rules/main.md",
            skills_path=".claude/skills",
            secret_paths=(".claude/.credentials.json", ".claude/backups"),
            secret_settings={".claude.json": ("customApiKeyResponses",)},
            credential_env=_claude_env,
            launch=_claude_launch,
        ),
    ]
}


def provider_named(name: str) -> Provider:
    try:
        return PROVIDERS[name.strip().lower()]
    except KeyError:
        known = ", ".join(PROVIDERS)
        raise FleetError(f"Unknown provider {name!r}. Choose one of: {known}.") from None
