"""Antigravity, from public accounts of it. This has never been run."""

from typing import Any

from fleet.agents.providers.entry import WORKSPACE, Access, Login, Provider, option, present

_TOKEN = ".gemini/antigravity-cli/antigravity-oauth-token"
# Posing as an SSH session should make it print its login URL and open no browser.
_ENV = {"AGY_CLI_DISABLE_AUTO_UPDATE": "true", "SSH_CONNECTION": "127.0.0.1 0 127.0.0.1 22"}


def _env(access: Access) -> dict[str, str]:
    return present(GEMINI_API_KEY=access.key, GOOGLE_GEMINI_BASE_URL=access.key and access.url)


def _launch(access: Access) -> dict[str, Any]:
    agy = ["agy", *option("--model", access.model)]
    agy += option("--dangerously-skip-permissions", access.unattended)
    settings = present(trustedWorkspaces=[WORKSPACE], modelProvider=access.key and "gemini")
    servers = {
        name: link.usual() if link.command else {"serverUrl": link.url}
        for name, link in access.mcp.items()
    }
    return {
        "new": agy,
        "resume": [*agy, "--continue"],
        "headless": [*agy, "-p"],
        "textAsArgument": True,
        "env": _ENV,
        "settings": {
            ".gemini/antigravity-cli/settings.json": settings,
            ".gemini/config/mcp_config.json": {"mcpServers": servers},
        },
    }


PROVIDER = Provider(
    name="antigravity",
    title="Antigravity",
    # Outside the home, which the data volume hides.
    install="curl -fsSLo /tmp/install https://antigravity.google/cli/install.sh && mkdir /opt/cli"
    " && HOME=/opt/cli bash /tmp/install && chmod -R a+rX /opt/cli"
    " && ln -s /opt/cli/.local/bin/agy /usr/local/bin && agy --version",
    from_registry=False,
    prompt_path=".gemini/GEMINI.md",
    skills_path=".gemini/config/skills",
    secret_paths=(_TOKEN,),
    credential_env=_env,
    launch=_launch,
    model_api="gemini",
    takes_mana=False,
    login=Login(
        command=("agy",),
        path=_TOKEN,
        code_prompt="(?i)authorization code",
        menu=r"> *1\. Google OAuth",
        env=_ENV,
    ),
)
