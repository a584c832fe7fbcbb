"""Write to the Secret Vault. No action reads a value back."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fleet.errors import FleetError, ForbiddenError
from fleet.roles import Actor
from fleet.store import events, vault
from fleet.store.db import transaction
from fleet.validation import Input, Name, plainly, storable
from jobs.actions.agents import Edit, apply_edit


class _Entry(Input):
    name: Name
    value: Annotated[str, Field(max_length=100_000), AfterValidator(storable)]


def put(actor: Actor, name: str, value: str, shared: bool | None = None) -> list[vault.Link]:
    """A new value redeploys every running Genie that is linked to the entry."""
    actor.require("operator")
    with plainly():
        given = _Entry(name=name, value=value.lstrip("\ufeff").replace("\r\n", "\n").strip())
    if not given.value:
        raise FleetError("The value is empty.")
    with transaction() as db:
        entry = vault.put(db, given.name, given.value, actor.user_id, shared)
        _check_ownership(actor, entry)
        events.record(db, actor, "secret-set", entry.id, "Shared." if entry.shared else "")
        linked = [link for link in vault.links(db) if link.entry_id == entry.id]
        # The entry's owner rotates it also in Agents that they could not edit.
        rotator = Actor(actor.name, "admin", actor.user_id)
        for link in linked:
            apply_edit(db, rotator, link.agent_id, Edit(links={link.field: entry.name}))
    return linked


def remove(actor: Actor, name: str) -> None:
    actor.require("operator")
    with transaction() as db:
        entry = vault.named(db, name)
        _check_ownership(actor, entry)
        if users := sorted({link.agent for link in vault.links(db) if link.entry_id == entry.id}):
            raise FleetError(f"{entry.name} is still linked to: {', '.join(users)}.")
        events.record(db, actor, "secret-removed", entry.id)
        vault.remove(db, entry)


def _check_ownership(actor: Actor, entry: vault.Entry) -> None:
    if not actor.owns(entry.owner_id):
        raise ForbiddenError(f"The vault entry {entry.name} is someone else's.")
