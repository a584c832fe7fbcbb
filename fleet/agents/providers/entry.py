"""What one provider's entry consists of."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

HOME, WORKSPACE = "/data/home", "/data/workspace"
_ADAPTERS = "@agentclientprotocol"
DEVICE_CODES = "First turn on device code login, in the ChatGPT account's security settings."
EVERY_AUTH_MODE = ("api-key", "mana", "oauth")


@dataclass(frozen=True)
class McpLink:
    """An MCP server as a CLI's config names it. Its secrets stay with the runtime."""

    command: tuple[str, ...] = ()
    url: str = ""
    transport: str = "stdio"

    def usual(self) -> dict[str, Any]:
        if self.command:
            return {"command": self.command[0], "args": list(self.command[1:])}
        return {"type": self.transport, "url": self.url}


@dataclass(frozen=True)
class Access:
    """How an Agent reaches its model and tools. Behind a gateway, key and URL are that one's."""

    oauth: bool = False
    key: str = ""
    oauth_token: str = ""
    model: str = ""
    url: str = ""
    route: str = ""
    approval: str = "ask"
    mcp: Mapping[str, McpLink] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # all that are no secret, by name

    @property
    def unattended(self) -> bool:
        return self.approval == "unattended"

    def url_with(self, version: str) -> str:
        """Return the model URL with this suffix, for CLIs that want the API's version in it."""
        has_version = re.search(r"/v\d", urlsplit(self.url).path)
        return self.url if has_version or not self.url else self.url.rstrip("/") + version


@dataclass(frozen=True)
class Login:
    """The provider's own OAuth login."""

    command: tuple[str, ...]
    path: str  # the file that it writes
    code_prompt: str = ""  # a pattern; empty if it shows a device code instead of asking for one
    menu: str = ""  # a pattern for a first menu, whose chosen entry is the right one
    advice: str = ""  # what the account needs, which is said before the login
    needs_one_of: tuple[str, ...] = ()  # of these variables in the Agent's env, or no turn works
    env: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    # From the file: when it ends for good, in Unix seconds. None while it can be refreshed.
    expiry: Callable[[Any], float | None] = lambda document: None


@dataclass(frozen=True)
class Provider:
    """All that the product knows of one CLI. Paths are relative to the Genie's home."""

    name: str
    title: str
    install: str  # the image's shell command that installs the CLI
    prompt_path: str
    skills_path: str
    secret_paths: tuple[str, ...]
    credential_env: Callable[[Access], dict[str, str]]
    # The commands `new`, `resume` and `headless`, an `env`, and the `settings` files to merge into.
    # These are optional, and the module in runtime/genie that reads each says what it holds:
    # `fork`, `report` and `textAsArgument` (tasks/headless.py), `acp` (tasks/acp.py) and `signals`
    # (activity.py).
    launch: Callable[[Access], dict[str, Any]]
    login: Login | None = None
    model_api: str = ""  # whose key it takes, as model_apis.py names them, unless a route says
    # JSON file: its keys that derive from a secret.
    secret_settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    prompt_header: str = ""
    skills_need_front_matter: bool = True
    takes_oauth_token: bool = False
    takes_mana: bool = True
    task_auth_modes: tuple[str, ...] = ()  # in which it has tasks, through its `acp`
    # Each route's default model. The first route is the default.
    routes: Mapping[str, str] = field(default_factory=dict)
    from_registry: bool = True  # whether npm alone can install it, at a pinned version

    def route_or_default(self, route: str) -> str:
        return route.strip().lower() or next(iter(self.routes), "")

    def why_no_tasks(self, auth: str) -> str:
        if not self.task_auth_modes:
            return f"{self.title} has no tasks. Use its terminal, or `geniectl ask`."
        if auth not in self.task_auth_modes:
            return f"Tasks of {self.title} need an API key. With a login, use `geniectl ask`."
        return ""

    @property
    def image(self) -> str:
        return f"genie-runtime:{self.name}-latest"


def install_adapter(name: str, version: str) -> str:
    """Return the command that installs an ACP adapter, without its own copy of the CLI."""
    return f"npm install --prefix /opt/adapter --omit=optional {_ADAPTERS}/{name}@{version}"


def adapter(name: str) -> list[str]:
    node = "/opt/genie/node_modules/node/bin/node"
    return [node, f"/opt/adapter/node_modules/{_ADAPTERS}/{name}/dist/index.js"]


def present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def option(name: str, value: str | bool) -> list[str]:
    if isinstance(value, bool):
        return [name] if value else []
    return [f"{name}={value}"] if value else []
