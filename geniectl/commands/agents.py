"""`geniectl agent`."""

import base64
from pathlib import Path
from typing import Any

import click

from fleet.agents import limits, mcp_config
from fleet.agents import skills as skill_sources
from fleet.agents.config import SETTINGS, TOKENS
from fleet.agents.env import env_lines
from fleet.agents.skills import PackedSkill
from fleet.errors import FleetError
from fleet.fleet_file import files as fleet_file
from fleet.settings import settings
from fleet.support import texts
from geniectl import options, output, setting_options, waiting
from geniectl.client import call

_FILES: dict[str, Any] = {"type": options.FILE, "multiple": True, "metavar": "PATH"}
_NAMES: dict[str, Any] = {"type": options.TEXT, "multiple": True, "metavar": "NAME"}
_LINK_HELP = f"Take one of {', '.join(TOKENS)} from the vault. An empty ENTRY removes it."
# The other secrets come from the vault, and the name is an argument.
OPTIONS = [s for s in SETTINGS.values() if (s.pasted or not s.secret) and s.name != "name"]
_config = options.several(
    setting_options.of(OPTIONS),
    click.option("--link", "links", multiple=True, metavar="TOKEN=ENTRY", help=_LINK_HELP),
    click.option("--env", multiple=True, metavar="K=V", help="An environment variable."),
    click.option("--env-file", type=options.FILE, help="K=V lines, for values that are secret."),
    click.option("--file", "files", **_FILES, help="A file to mount in the workspace."),
    click.option("--file-url", "urls", multiple=True, metavar="NAME=URL", help="One to download."),
    click.option("--skill", "skills", **_FILES, help="A SKILL.md, or a folder or zip with one."),
    click.option("--mcp-file", type=options.FILE, help="Your own servers, as mcpServers JSON."),
    options.as_json,
)


@click.group()
def agent() -> None:
    """Manage Agents: what a Genie is made of."""


@agent.command()
@options.name
@_config
def add(**typed: Any) -> None:
    """Create an Agent."""
    _report(_with_its_deploy_key(call("add_agent", change=_change(**typed)), typed))


@agent.command("set")
@click.argument("current", metavar="NAME", type=options.TEXT)
@click.option("--name", help="A new name. Address and data stay the same.")
@_config
@click.option("--unset-env", **_NAMES)
@click.option("--remove-mcp", **_NAMES)
@click.option("--remove-file", **_NAMES)
@click.option("--enable-skill", **_NAMES)
@click.option("--disable-skill", **_NAMES)
@click.option("--remove-skill", **_NAMES)
@options.confirm
@options.wait
def set_(current: str, confirm: str, wait: bool, **typed: Any) -> None:
    """Change an Agent. Its Genies are redeployed once idle, unless the gateway takes it."""
    change = _change(**typed) | {"confirm": confirm}
    changed = call("change_agent", agent=id_of(current), change=change)
    _report(_with_its_deploy_key(changed, typed), wait)


@agent.command()
@options.name
@click.option("--with", "teammates", **_NAMES, help="A teammate. Those not named lose access.")
@click.option("--nobody", is_flag=True, help="Remove every teammate.")
@click.option("--owner", metavar="NAME", help="Hand it to another user.")
@options.wait
@options.as_json
def share(
    name: str, teammates: tuple[str, ...], nobody: bool, owner: str | None, wait: bool
) -> None:
    """Say who may use an Agent and open its Genies, beside its owner and the admins."""
    team = list(teammates) if teammates or nobody else None
    _report(call("share_agent", agent=id_of(name), teammates=team, owner=owner), wait)


@agent.command()
@options.name
@options.wait
@options.as_json
def revoke(name: str, wait: bool) -> None:
    """Wipe an Agent's credentials, here and on its Marquees. Its Genies stop; data is kept."""
    _report(call("revoke_agent", agent=_id_to_interrupt(name)), wait)


@agent.command()
@options.name
@options.confirm
@options.remove_backups
@options.wait
@options.as_json
def delete(name: str, wait: bool, **choices: Any) -> None:
    """Delete an Agent and its DATA on every Marquee, and its tasks."""
    agent_id = _id_to_interrupt(name)
    notice = call("delete_agent", agent=agent_id, **choices)["notice"]
    if wait:
        waiting.for_deletion(agent_id)
    status = "deleted" if wait else "deleting"
    _report({"id": agent_id, "name": name, "status": status, "notice": notice})


@agent.command("deploy-key")
@options.name
@click.option("--renew", is_flag=True, help="Replace it first.")
@options.as_json
def deploy_key(name: str, renew: bool) -> None:
    """Print the public key with which an Agent reaches its repository over SSH."""
    found = call("renew_deploy_key" if renew else "get_agent", agent=id_of(name))
    if not found["deploy_key"]:
        raise FleetError(f"{name} has no deploy key that you may see. It gets one with an SSH URL.")
    output.result({"deploy_key": found["deploy_key"]}, found["deploy_key"])


@agent.command()
@options.name
@options.as_json
def show(name: str) -> None:
    """Show an Agent, without its secrets."""
    found = call("find_agent", name=name)
    output.result(found, fleet_file.dump(found).rstrip())


@agent.command()
@options.as_json
def ls() -> None:
    """List the Agents."""
    output.listing(call("list_agents"), "name", "provider", "status")


def id_of(name: str) -> str:
    return str(call("find_agent", name=name)["id"])


def _id_to_interrupt(name: str) -> str:
    found = call("get_agent", agent=id_of(name))
    output.note(found["interruption"])
    return str(found["id"])


def _report(found: dict[str, Any], wait: bool = False) -> None:
    output.note(found["notice"])
    if wait:
        waiting.for_agent(found["id"])
        found = call("get_agent", agent=found["id"])
    output.result(found, "{name}: {status}".format(**found))


def _change(
    *,
    name: str | None,
    env: tuple[str, ...],
    env_file: Path | None,
    files: tuple[Path, ...],
    urls: tuple[str, ...],
    skills: tuple[Path, ...],
    links: tuple[str, ...],
    mcp_file: Path | None,
    remove_mcp: tuple[str, ...] = (),
    unset_env: tuple[str, ...] = (),
    remove_file: tuple[str, ...] = (),
    enable_skill: tuple[str, ...] = (),
    disable_skill: tuple[str, ...] = (),
    remove_skill: tuple[str, ...] = (),
    **typed: Any,
) -> dict[str, Any]:
    servers = mcp_config.parse(texts.read_text(mcp_file), str(mcp_file)) if mcp_file else {}
    limits.check_files([path.stat().st_size for path in files if path.is_file()])
    from_file = env_lines(texts.read_text(env_file), str(env_file)) if env_file else {}
    mounted = [
        {
            "name": path.name,
            "content": base64.b64encode(texts.read_bytes(path, settings().max_file_bytes)).decode(),
        }
        for path in files
    ]
    return {
        "config": options.given(name=name) | setting_options.values(OPTIONS, typed),
        "env": {**dict.fromkeys(unset_env), **from_file, **dict(_pairs("--env", env))},
        "skills": [
            PackedSkill.of(each).model_dump(mode="json")
            for each in skill_sources.collect(map(skill_sources.read, skills))
        ],
        "skills_enabled": {
            **dict.fromkeys(enable_skill, True),
            **dict.fromkeys(disable_skill, False),
            **dict.fromkeys(remove_skill),
        },
        "files": mounted + [{"name": n, "url": url} for n, url in _pairs("--file-url", urls)],
        "removed_files": remove_file,
        "mcp_servers": dict.fromkeys(remove_mcp) | {n: s.model_dump() for n, s in servers.items()},
        "links": {n.lower().replace("-", "_"): entry for n, entry in _pairs("--link", links)},
    }


def _with_its_deploy_key(found: dict[str, Any], typed: dict[str, Any]) -> dict[str, Any]:
    if typed["git_url"] and found["deploy_key"]:
        output.note(f"Give this deploy key write access to the repository:\n{found['deploy_key']}")
    return found


def _pairs(option: str, typed: tuple[str, ...]) -> list[tuple[str, str]]:
    if not all("=" in each for each in typed):
        raise FleetError(f"{option} takes NAME=VALUE.")
    return [each.partition("=")[::2] for each in typed]


COMMANDS = (agent,)
