"""Cursor, from its public documentation. This has never been run."""

from typing import Any

from fleet.agents.providers.entry import Access, Login, Provider, option, present


def _env(access: Access) -> dict[str, str]:
    return present(CURSOR_API_KEY=access.key)


def _launch(access: Access) -> dict[str, Any]:
    agent = ["agent", "--disable-auto-update", *option("--model", access.model)]
    agent += option("--force", access.unattended)
    servers = {name: link.usual() for name, link in access.mcp.items()}
    return {
        "new": agent,
        "resume": [*agent, "--continue"],
        "headless": [*agent, "--print", "--trust", "--approve-mcps", "--"],
        "textAsArgument": True,
        "env": {},
        "settings": {".cursor/mcp.json": {"mcpServers": servers}},
    }


PROVIDER = Provider(
    name="cursor",
    title="Cursor",
    # Outside the home, which the data volume hides.
    install="curl -fsSo /tmp/install https://cursor.com/install && mkdir /opt/cli"
    " && HOME=/opt/cli bash /tmp/install && chmod -R a+rX /opt/cli"
    " && ln -s /opt/cli/.local/bin/agent /usr/local/bin && agent --version",
    from_registry=False,
    # It has no dependable user-level instructions, so the prompt is a rule of the workspace.
    prompt_path="../workspace/.cursor/rules/main.mdc",
    prompt_header="---\nalwaysApply: true\n---\n",
    skills_path=".cursor/skills",
    secret_paths=(".config/cursor/auth.json",),
    credential_env=_env,
    launch=_launch,
    takes_mana=False,
    login=Login(
        command=("agent", "login"),
        path=".config/cursor/auth.json",
        env={"NO_OPEN_BROWSER": "1"},
    ),
)
