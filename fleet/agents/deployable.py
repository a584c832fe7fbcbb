"""Refuse a change with which an Agent's Genie could not run."""

from collections.abc import Iterator
from posixpath import normpath

from fleet.agents import mcp_variables
from fleet.agents.config import AgentConfig
from fleet.agents.providers import PROVIDERS
from fleet.agents.providers.entry import Access
from fleet.errors import FleetError, Problem
from fleet.gateway import destinations
from fleet.settings import MB
from fleet.support.validation import with_its_key

USUAL_PATH = "/usr/local/bin:/usr/bin:/bin"
HOME = "/data/home"
# Linux starts no program whose environment is over 2 MB, or has an entry of over 128 KB.
MOST_ENV_BYTES = 1 * MB
LONGEST_ENV_NAME = 1000
# Claude Code keeps crashing in 64 MB, and ends no turn in 128 MB.
LEAST_MEMORY_MB = 192


def check(before: AgentConfig | None, after: AgentConfig) -> None:
    """Refuse what the change brings in. What was stored already stands in no other edit's way."""
    known = set(_problems(before)) if before else set()
    _refuse([each for each in _problems(after) if each not in known])


def check_mcp_variables(config: AgentConfig) -> None:
    _refuse(list(_mcp_problems(config)))


def _refuse(found: list[Problem]) -> None:
    if found:
        raise FleetError(" ".join(map(with_its_key, found)), problems=found)


def _problems(config: AgentConfig) -> Iterator[Problem]:
    if config.memory_mb < LEAST_MEMORY_MB and not config.image:
        yield Problem(("memory_mb",), f"The CLI needs at least {LEAST_MEMORY_MB} MB.")
    env = config.env
    if sum(len(f"{name}={value}".encode()) for name, value in env.items()) > MOST_ENV_BYTES:
        yield Problem(("env",), "Together they can be 1 MB at most. Mount large values as files.")
    if any(len(name) > LONGEST_ENV_NAME for name in env):
        yield Problem(("env",), f"A name can have {LONGEST_ENV_NAME:,} characters at most.")
    if "PATH" in env and not _finds_the_programs(env["PATH"], bool(config.image)):
        advice = f"Write it out in full, such as {USUAL_PATH}:/your/folder."
        yield Problem(("env", "PATH"), f"No $ is expanded, and the CLI must be on it. {advice}")
    if normpath(env.get("HOME", HOME)) != HOME:
        yield Problem(("env", "HOME"), f"It is always {HOME}, where the CLI's settings are.")
    for name in sorted(env.keys() & _key_variables(config)):
        yield Problem(("env", name), "It would replace the Agent's key. Give it as the API key.")
    for name in ("budget_usd", "task_budget_usd"):
        if getattr(config, name) and (why := destinations.why_no_budget(config)):
            yield Problem((name,), why)
    yield from _mcp_problems(config)


def _mcp_problems(config: AgentConfig) -> Iterator[Problem]:
    for name, server in config.mcp_servers.items():
        for problem in () if server.disabled else mcp_variables.fill(server, config.env)[1]:
            yield Problem(("mcp_servers", name, *problem.where), problem.message)


def _finds_the_programs(path: str, has_own_image: bool) -> bool:
    folders = set(map(normpath, path.split(":")))
    # The runtime needs tmux. An image of one's own may have its CLI anywhere.
    has_cli = has_own_image or "/usr/local/bin" in folders
    return "$" not in path and has_cli and bool(folders & {"/usr/bin", "/bin"})


def _key_variables(config: AgentConfig) -> set[str]:
    provider = PROVIDERS[config.provider]
    access = Access(key="key", oauth_token="key", route=provider.route_or_default(config.route))
    return {name for name, value in provider.credential_env(access).items() if value == "key"}
