"""fibe.yml: what this Genie runs, and with which secrets."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

STAGED = Path("/genie")
DATA = Path("/data")
HOME = DATA / "home"
WORKSPACE = DATA / "workspace"
TASKS = DATA / "tasks"
# What the runtime has done to the volume so far.
RECORDS = DATA / ".genie"
# In the container's own layer: it outlives a restart, but not a deploy or a stop.
SCRATCH = Path("/tmp/genie")
GIT_CONFIG = SCRATCH / "gitconfig"
PORT = int(os.environ.get("GENIE_PORT", "39000"))
# Where package managers put what a user installs. npm, pip and uv use the first.
OWN_PROGRAMS = (".local/bin", ".local/share/pnpm/bin", ".bun/bin", ".cargo/bin", "go/bin")
_USUAL = {"USER": "genie", "SHELL": "/bin/bash", "EDITOR": "nano"}
_GIT_DEFAULTS = {"branch": "", "site": "", "ssh": {}, "through": {}}
_TASK_DEFAULTS = {
    **{"approval": "ask", "atOnce": 2, "minutes": 120, "days": 0},
    **{"check": "", "forge": "", "secrets": []},
}


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Config:
    name: str
    provider: str
    password: str
    origin: str
    ended_sessions: list[str]
    process_limit: int
    cli_env: dict[str, str]
    tool_env: dict[str, str]  # also for MCP servers, so without the provider's key
    new_command: list[str]
    resume_command: list[str]
    headless_command: list[str]
    fork: dict[str, Any]
    report: dict[str, Any]
    acp: dict[str, Any]
    signals: list[dict[str, str]]
    tasks: dict[str, Any]
    text_as_argument: bool
    prompt_path: str
    skills_path: str
    settings: dict[str, dict[str, Any]]
    credentials: dict[str, Any]
    mcp_servers: dict[str, dict[str, Any]]
    git: dict[str, Any]
    directory: str
    gateway: dict[str, Any]  # empty unless it has one

    @property
    def proxy(self) -> str | None:
        """Its one way out, if it has an allow-list."""
        port = self.gateway.get("proxyPort")
        return f"http://127.0.0.1:{port}" if port else None

    def cli_environment(self) -> dict[str, str]:
        return {**_USUAL, **os.environ, **self.cli_env, **self.tool_env}

    def tool_environment(self) -> dict[str, str]:
        return {**_USUAL, **os.environ, **self.tool_env}


def program(name: str, path: str | None = None) -> str:
    """Find a program of the image's, which nothing in the home can then stand in for."""
    return shutil.which(name, path=path) or name


def _tool_env(own: dict[str, str]) -> dict[str, str]:
    folders = [*(str(HOME / each) for each in OWN_PROGRAMS), os.environ.get("PATH", os.defpath)]
    path = own.get("PATH", ":".join(dict.fromkeys(":".join(folders).split(":"))))
    # runtime/etc has the files that read the two variables of our own.
    for_tools = {"GIT_CONFIG_SYSTEM": str(GIT_CONFIG), "GENIE_NPM_PREFIX": str(HOME / ".local")}
    return for_tools | {"PATH": path, "GENIE_PATH": path} | own


def load(path: Path = STAGED / "fibe.yml") -> Config:
    try:
        document = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError:
        # The parser's own message would quote a line, which may hold a secret.
        raise ConfigError(f"{path} is not valid YAML.") from None

    def required(section: Any, key: str, kind: type) -> Any:
        value = section.get(key) if isinstance(section, dict) else None
        if not isinstance(value, kind) or value in ("", []):
            raise ConfigError(f"{path}: {key} is missing, empty or not a {kind.__name__}.")
        return value

    def command(words: list[str]) -> list[str]:
        return [program(words[0], env.get("PATH")), *words[1:]]

    launch, env = required(document, "launch", dict), required(document, "env", dict)
    acp = launch.get("acp", {})
    return Config(
        name=required(document, "name", str),
        provider=required(document, "provider", str),
        password=required(document, "password", str),
        origin=required(document, "origin", str),
        ended_sessions=document.get("endedSessions", []),
        process_limit=document.get("processLimit", 0),
        cli_env={**required(launch, "env", dict), **required(document, "credentialEnv", dict)},
        tool_env=_tool_env(env),
        new_command=command(required(launch, "new", list)),
        resume_command=command(required(launch, "resume", list)),
        headless_command=command(required(launch, "headless", list)),
        fork=launch.get("fork", {}),
        report=launch.get("report", {}),
        acp=acp and acp | {"command": command(acp["command"])},
        signals=launch.get("signals", []),
        tasks=_TASK_DEFAULTS | document.get("tasks", {}),
        text_as_argument=bool(launch.get("textAsArgument")),
        prompt_path=required(launch, "promptPath", str),
        skills_path=required(launch, "skillsPath", str),
        settings=required(launch, "settings", dict),
        credentials=required(document, "credentials", dict),
        mcp_servers=required(document, "mcpServers", dict),
        git=_GIT_DEFAULTS | required(document, "git", dict),
        directory=document.get("directory", ""),
        gateway=document.get("gateway", {}),
    )
