"""`geniectl agent`."""

from pathlib import Path
from typing import Any

import click

from fleet import mcp_config, texts
from fleet import skills as skill_sources
from fleet.agent_config import TOKENS
from fleet.errors import FleetError
from fleet.providers import PROVIDERS
from fleet.settings import settings
from fleet.store import agents as stored
from fleet.store.db import transaction
from fleet.validation import plainly
from geniectl import options, output, waiting
from jobs.actions import agents
from jobs.actions.agents import Edit, MountedFile

_FILES: dict[str, Any] = {"type": options.FILE, "multiple": True, "metavar": "PATH"}
_NAMES: dict[str, Any] = {"type": options.TEXT, "multiple": True, "metavar": "NAME"}
_LINK_HELP = f"Take one of {', '.join(TOKENS)} from the vault. An empty ENTRY removes it."
_config = options.several(
    click.option("--provider", help=f"One of: {', '.join(PROVIDERS)}."),
    click.option("--auth", metavar="api-key|oauth|mana"),
    click.option("--api-key-stdin", is_flag=True, help="Read the API key from standard input."),
    click.option("--link", "links", multiple=True, metavar="TOKEN=ENTRY", help=_LINK_HELP),
    click.option("--prompt-file", type=options.FILE, help="The main prompt."),
    click.option("--env", multiple=True, metavar="K=V", help="An environment variable."),
    click.option("--file", "files", **_FILES, help="A file to mount in the workspace."),
    click.option("--file-url", "urls", multiple=True, metavar="NAME=URL", help="One to download."),
    click.option("--skill", "skills", **_FILES, help="A SKILL.md, or a folder or zip with one."),
    click.option("--mcp-file", type=options.FILE, help="Your own servers, as mcpServers JSON."),
    click.option("--github-installations", metavar="ID,ID", help="Of the GitHub App."),
    click.option("--git-name"),
    click.option("--git-email"),
    click.option("--git-url", help="An http(s) repository to clone at the first start."),
    click.option("--git-host", metavar="URL", help="Whom the Git token is for, if not that."),
    click.option("--git-user", help="The user name that goes with the Git token."),
    click.option("--route", help="For OpenCode: whose API it uses."),
    click.option("--model", help="By default, the CLI's own choice."),
    click.option("--model-url", help="A gateway in place of the provider's endpoint."),
    click.option(
        "--approval", metavar="ask|unattended", help="Whether the CLI asks before acting."
    ),
    click.option("--image", help="An image built FROM the runtime image."),
    click.option("--cpus", metavar="NUMBER"),
    click.option("--memory-mb", metavar="NUMBER"),
    click.option("--processes", metavar="NUMBER"),
)


@click.group()
def agent() -> None:
    """Manage Agents: what a Genie is made of."""


@agent.command()
@options.name
@_config
def add(**typed: Any) -> None:
    """Create an Agent."""
    created = agents.add(options.actor(), _edit(**typed))
    click.echo(f"{created.name}: {created.status}")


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
@options.wait
def set_(current: str, wait: bool, **typed: Any) -> None:
    """Change an Agent. Its running Genies are redeployed once they are idle."""
    changed = agents.change(options.actor(), _named(current).id, _edit(**typed))
    if wait:
        waiting.for_agent(changed.id)
    click.echo(f"{changed.name}: {changed.current_status}")


@agent.command()
@options.name
@options.wait
def revoke(name: str, wait: bool) -> None:
    """Wipe an Agent's credentials, here and on its Marquees. Its Genies stop; data is kept."""
    found = _named(name)
    agents.revoke(options.actor(), found.id)
    if wait:
        waiting.for_agent(found.id)
    click.echo(f"{found.name}: revoked")


@agent.command()
@options.name
@options.confirm
@options.wait
def delete(name: str, confirm: str, wait: bool) -> None:
    """Delete an Agent and its DATA on every Marquee."""
    found = _named(name)
    agents.delete(options.actor(), found.id, confirm)
    if wait:
        waiting.for_agent(found.id)
        agents.finish_deletions()
    click.echo(f"{found.name}: {'deleted' if wait else 'deleting'}")


@agent.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List the Agents."""
    with transaction() as db:
        rows = [
            {"id": str(a.id), "name": a.name, "provider": a.provider, "status": a.current_status}
            for a in stored.every(db)
        ]
    output.listing(rows, ("name", "provider", "status"), as_json)


def _named(name: str) -> stored.Agent:
    with transaction() as db:
        return stored.named(db, name)


def _edit(
    *,
    api_key_stdin: bool,
    prompt_file: Path | None,
    env: tuple[str, ...],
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
    **fields: str | None,
) -> Edit:
    if prompt_file:
        fields["prompt"] = texts.read_text(prompt_file)
    if api_key_stdin:
        fields["api_key"] = options.secret_from_stdin("API key")
    servers = mcp_config.parse(texts.read_text(mcp_file), str(mcp_file)) if mcp_file else {}
    limit = settings().max_file_bytes
    with plainly():
        mounted = [MountedFile(name=p.name, content=texts.read_bytes(p, limit)) for p in files]
        mounted += [MountedFile(name=name, url=url) for name, url in _pairs("--file-url", urls)]
    return Edit(
        fields=options.given(**fields),
        env={**dict.fromkeys(unset_env), **dict(_pairs("--env", env))},
        skills=[skill_sources.read(path) for path in skills],
        skills_enabled={
            **dict.fromkeys(enable_skill, True),
            **dict.fromkeys(disable_skill, False),
            **dict.fromkeys(remove_skill),
        },
        files=mounted,
        removed_files=remove_file,
        mcp_servers={**dict.fromkeys(remove_mcp), **servers},
        links={name.lower().replace("-", "_"): entry for name, entry in _pairs("--link", links)},
    )


def _pairs(option: str, typed: tuple[str, ...]) -> list[tuple[str, str]]:
    if not all("=" in each for each in typed):
        raise FleetError(f"{option} takes NAME=VALUE.")
    return [each.partition("=")[::2] for each in typed]


COMMANDS = (agent,)
