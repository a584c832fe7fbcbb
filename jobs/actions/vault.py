"""Write to the Secret Vault. No action reads a value back."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, ForbiddenError
from fleet.store import access, events, vault
from fleet.store.db import transaction
from fleet.support.validation import Input, Name, plainly, storable
from jobs.actions import agents, sharing


class _Entry(Input):
    name: Name
    value: Annotated[str, Field(max_length=100_000), AfterValidator(storable)]


def put(actor: Actor, name: str, value: str, shared: bool | None = None) -> list[vault.Link]:
    """Store a secret. A new value redeploys every running Genie that is linked to the entry."""
    actor.require(Right.VAULT)
    with plainly():
        given = _Entry(name=name, value=value.lstrip("\ufeff").replace("\r\n", "\n").strip())
    if not given.value:
        raise FleetError("The value is empty.")
    with transaction() as db:
        access.hold(db, exclusively=True)
        were_shared = {each.id for each in vault.every(db) if each.shared}
        entry = vault.put(db, given.name, given.value, actor.user_id, shared)
        _check_ownership(actor, entry)
        sharing.drop_lapsed_links(db, actor)
        events.record(db, actor, "secret-set", entry.id, "Shared." if entry.shared else "")
        linked = [link for link in vault.links(db) if link.entry_id == entry.id]
        borrowers = sorted({link.agent for link in linked if not link.by_owner})
        if borrowers and entry.id in were_shared and not entry.shared:
            raise FleetError(
                f"{entry.name} stays shared, and keeps its value, while others have it linked to: "
                f"{', '.join(borrowers)}. Unlink it there first, or save under a new name."
            )
        # The entry's owner rotates it also in Agents that they could not edit.
        for link in linked:
            agents.write_token(db, actor, link.agent_id, link.field, entry.value)
    return linked


def remove(actor: Actor, name: str) -> None:
    actor.require(Right.VAULT)
    with transaction() as db:
        entry = vault.named(db, name)
        _check_ownership(actor, entry)
        if users := sorted({link.agent for link in vault.links(db) if link.entry_id == entry.id}):
            raise FleetError(f"{entry.name} is still linked to: {', '.join(users)}.")
        events.record(db, actor, "secret-removed", entry.id)
        vault.remove(db, entry)


def _check_ownership(actor: Actor, entry: vault.Entry) -> None:
    if not actor.may_change_secret(entry):
        raise ForbiddenError(f"The vault entry {entry.name} is someone else's.")
