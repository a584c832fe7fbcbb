"""The vault, logins and the encryption keys."""

import time
from pathlib import Path

import click

from fleet.access import keys
from fleet.agents import login_files
from fleet.agents.providers import PROVIDERS
from fleet.errors import FleetError
from fleet.store import resealing
from fleet.store.db import transaction
from fleet.support import texts
from geniectl import client, options, output, waiting
from geniectl.client import call
from geniectl.commands import agents
from jobs.actions import installation, logins


@click.group()
def vault() -> None:
    """Manage the Secret Vault. Values can be written, and never read back."""


@vault.command("set")
@options.name
@click.option("--shared/--private", default=None, help="Whether every operator may link it.")
@options.wait
@options.as_json
def set_(name: str, shared: bool | None, wait: bool) -> None:
    """Store a secret from standard input. Linked Agents use it from then on."""
    rotated = call(
        "put_secret", name=name, value=options.secret_from_stdin("secret"), shared=shared
    )
    for agent_id in rotated["agent_ids"] if wait else []:
        waiting.for_agent(agent_id)
    output.result(rotated)


@vault.command()
@options.name
@options.as_json
def rm(name: str) -> None:
    """Remove an entry that no Agent is linked to."""
    output.result(call("remove_secret", name=name))


@vault.command()
@options.as_json
def ls() -> None:
    """List the entries."""
    output.listing(call("list_secrets"), "name", "changed_at", "shared", "agents")


@click.command()
@options.name
@click.option("--on", metavar="MARQUEE", required=True, type=options.TEXT)
@click.option("--file", type=options.FILE, help="A credential file, instead of logging in.")
@options.wait
@options.as_json
def login(name: str, on: str, file: Path | None, wait: bool) -> None:
    """Log an Agent in to its provider with OAuth, for one Marquee."""
    agent_id = agents.id_of(name)
    if file:
        call("store_login", agent=agent_id, marquee=on, file=texts.read_text(file))
    else:
        provider = PROVIDERS[call("get_agent", agent=agent_id)["provider"]]
        handle = call("begin_login", agent=agent_id, marquee=on)["handle"]
        try:
            output.note(login_files.login_of(provider).advice)
            _converse(handle)
        finally:
            call("end_login", handle=handle)
    if wait:
        waiting.for_agent(agent_id)
    output.result(call("get_agent", agent=agent_id), f"{name}: logged in on {on}")


def _converse(handle: str) -> None:
    shown, code = None, ""
    while (
        now := logins.Progress(**call("continue_login", handle=handle, code=code))
    ).state != "done":
        if now.state == "failed":
            raise FleetError(now.detail)
        if now.state == "waiting" and now != shown:
            device = f"\nEnter this code there: {now.device_code}" if now.device_code else ""
            output.note(f"{now.detail}\nOpen {now.url}{device}".strip())
        shown, code = now, click.prompt("Code", err=True) if now.wants_code else ""
        time.sleep(0.5)


@click.group("keys")
def keys_() -> None:
    """Manage the keys that encrypt the database's secrets."""


@keys_.command()
def add() -> None:
    """Make a new key, which encrypts from now on."""
    key_id = installation.add_key(client.local_actor())
    click.echo(f"The key {key_id} now encrypts. Back up the keys, then run `geniectl keys rotate`.")


@keys_.command()
def rotate() -> None:
    """Encrypt every secret again under the first key. It is safe to interrupt."""
    moved = installation.rotate_keys(client.local_actor())
    click.echo(f"Secrets moved to the key {keys.ids()[0]}: {moved}")


@keys_.command("ls")
@options.as_json
def list_keys() -> None:
    """List the keys by id, with how many secrets each holds."""
    client.local_actor()
    with transaction() as db:
        use = resealing.key_use(db)
    roles = {key_id: "decrypts" if index else "encrypts" for index, key_id in enumerate(keys.ids())}
    rows = [
        {"id": key_id, "role": roles.get(key_id, "MISSING"), "secrets": use[key_id]}
        for key_id in {**roles, **use}
    ]
    output.listing(rows, "id", "role", "secrets")


COMMANDS = (vault, login, keys_)
