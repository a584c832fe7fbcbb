"""Write to the Secret Vault. No action reads a value back."""

from fleet.errors import FleetError
from fleet.store import events, vault
from fleet.store.db import transaction
from fleet.store.events import Actor
from fleet.validation import Input, Name, Token, plainly
from jobs.actions.agents import Edit, apply_edit


class _Entry(Input):
    name: Name
    value: Token


def put(actor: Actor, name: str, value: str) -> list[vault.Link]:
    """A new value redeploys every running Genie that is linked to the entry."""
    with plainly():
        given = _Entry(name=name, value=value)
    if not given.value:
        raise FleetError("The value is empty.")
    with transaction() as db:
        entry = vault.put(db, given.name, given.value)
        events.record(db, actor, "secret-set", entry.id, entry.name)
        linked = [link for link in vault.links(db) if link.entry_id == entry.id]
        for link in linked:
            apply_edit(db, actor, link.agent_id, Edit(links={link.field: entry.name}))
    return linked


def remove(actor: Actor, name: str) -> None:
    with transaction() as db:
        entry = vault.named(db, name)
        if users := sorted({link.agent for link in vault.links(db) if link.entry_id == entry.id}):
            raise FleetError(f"{entry.name} is still linked to: {', '.join(users)}.")
        vault.remove(db, entry)
        events.record(db, actor, "secret-removed", entry.id, entry.name)
