"""The vault, logins, platform keys and the encryption keys."""

import time
from pathlib import Path

import click

from fleet import keys, texts
from fleet.errors import FleetError
from fleet.store import agents, marquees, resealing
from fleet.store import vault as stored
from fleet.store.db import transaction
from geniectl import options, output, waiting
from jobs.actions import logins, users
from jobs.actions import vault as vault_actions


@click.group()
def vault() -> None:
    """Manage the Secret Vault. Values can be written, and never read back."""


@vault.command("set")
@options.name
@options.wait
def set_(name: str, wait: bool) -> None:
    """Store a secret from standard input. Linked Genies are redeployed with it."""
    linked = vault_actions.put(options.actor(), name, options.secret_from_stdin("secret"))
    for link in linked if wait else []:
        waiting.for_agent(link.agent_id)


@vault.command()
@options.name
def rm(name: str) -> None:
    """Remove an entry that no Agent is linked to."""
    vault_actions.remove(options.actor(), name)


@vault.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List the entries."""
    with transaction() as db:
        entries, links = stored.every(db), stored.links(db)
    rows = [
        {
            "name": entry.name,
            "changed_at": entry.changed_at.isoformat(timespec="seconds"),
            "agents": ", ".join(
                sorted({link.agent for link in links if link.entry_id == entry.id})
            ),
        }
        for entry in entries
    ]
    output.listing(rows, ("name", "changed_at", "agents"), as_json)


@click.command()
@options.name
@click.option("--on", metavar="MARQUEE", required=True, type=options.TEXT)
@click.option("--file", type=options.FILE, help="A credential file, instead of logging in.")
@options.wait
def login(name: str, on: str, file: Path | None, wait: bool) -> None:
    """Log an Agent in to its provider with OAuth, for one Marquee."""
    with transaction() as db:
        ids = agents.named(db, name).id, marquees.named(db, on).id
    if file:
        logins.store(options.actor(), *ids, texts.read_text(file))
    else:
        broker = logins.Broker(options.actor(), *ids)
        try:
            _converse(broker)
        finally:
            broker.close()
    if wait:
        waiting.for_agent(ids[0])
    click.echo(f"{name}: logged in on {on}")


def _converse(broker: logins.Broker) -> None:
    shown = None
    while (progress := broker.poll()).state not in logins.ENDINGS:
        if progress.state == "waiting" and progress != shown:
            code = (
                f"\nEnter this code there: {progress.device_code}" if progress.device_code else ""
            )
            output.note(f"{progress.detail}\nOpen {progress.url}{code}".strip())
        shown = progress
        if progress.wants_code:
            broker.send_code(click.prompt("Code", err=True))
        time.sleep(0.5)
    if progress.state == "failed":
        raise FleetError(progress.detail)


@click.command("platform-key")
@click.argument("user", type=options.TEXT, default=users.FIRST_USER)
@click.option("--remove", is_flag=True)
def platform_key(user: str, remove: bool) -> None:
    """Store a user's platform API key from standard input."""
    key = "" if remove else options.secret_from_stdin("platform API key")
    users.set_platform_key(options.actor(), user, key)


@click.group("keys")
def keys_() -> None:
    """Manage the keys that encrypt the database's secrets."""


@keys_.command()
def add() -> None:
    """Make a new key, which encrypts from now on."""
    keys.add_first()
    click.echo(
        f"The key {keys.ids()[0]} now encrypts. Back up the keys, then run `geniectl keys rotate`."
    )


@keys_.command()
def rotate() -> None:
    """Encrypt every secret again under the first key. It is safe to interrupt."""
    click.echo(f"Secrets moved to the key {next(iter(keys.ids()), '')}: {resealing.reseal()}")


@keys_.command("ls")
@options.as_json
def list_keys(as_json: bool) -> None:
    """List the keys by id, with how many secrets each holds."""
    with transaction() as db:
        use = resealing.key_use(db)
    roles = {key_id: "decrypts" if index else "encrypts" for index, key_id in enumerate(keys.ids())}
    rows = [
        {"id": key_id, "role": roles.get(key_id, "MISSING"), "secrets": use[key_id]}
        for key_id in {**roles, **use}
    ]
    output.listing(rows, ("id", "role", "secrets"), as_json)


COMMANDS = (vault, login, platform_key, keys_)
