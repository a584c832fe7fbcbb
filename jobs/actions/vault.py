"""Write to the Secret Vault. No action reads a value back."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, ForbiddenError
from fleet.store import access, events, revisions, vault
from fleet.store.db import Db, transaction
from fleet.store.revisions import UNCHECKED, Seen
from fleet.support.declarations import show
from fleet.support.validation import Input, Name, plainly, storable
from jobs.actions import agents
from jobs.actions.people import sharing


class _Entry(Input):
    name: Name
    value: Annotated[str, Field(max_length=100_000), AfterValidator(storable)]


def put(
    actor: Actor, name: str, value: str, shared: bool | None = None, seen: Seen = UNCHECKED
) -> list[vault.Link]:
    """Store a secret. A new value is passed on to every Agent that is linked to the entry."""
    actor.require(Right.VAULT)
    with plainly():
        given = _Entry(name=name, value=value.lstrip("\ufeff").replace("\r\n", "\n").strip())
    if not given.value:
        raise FleetError("The value is empty.", "value")
    with transaction() as db:
        access.hold(db, exclusively=True)
        known = {each.id: each for each in vault.every(db)}
        entry = vault.put(db, given.name, given.value, actor.user_id, shared)
        _check_ownership(actor, entry)
        sharing.drop_lapsed_links(db, actor)
        before = known.get(entry.id)
        _record(db, actor, before, entry, seen)
        linked = [link for link in vault.links(db) if link.entry_id == entry.id]
        borrowers = sorted({link.agent for link in linked if not link.by_owner})
        if borrowers and before and before.shared and not entry.shared:
            raise FleetError(
                f"{entry.name} stays shared, and keeps its value, while others have it linked to: "
                f"{', '.join(borrowers)}. Unlink it there first, or save under a new name.",
                "shared",
            )
        # The entry's owner rotates it also in Agents that they could not edit.
        for link in linked:
            try:
                agents.write_token(db, actor, link.agent_id, link.field, entry.value)
            except FleetError as error:
                raise FleetError(f"It does not suit a linked Agent. {error}", "value") from None
    return linked


def _record(
    db: Db, actor: Actor, before: vault.Entry | None, after: vault.Entry, seen: Seen
) -> None:
    changed: dict[str, str | None] = {}
    if not before or before.value != after.value:
        changed["value"] = None
    if before and before.shared != after.shared:
        changed["shared"] = show(before.shared)
    if changed:
        revisions.replace(db, actor, after.id, seen, changed)
        events.record(db, actor, "secret-set", after.id, "Shared." if after.shared else "")


def remove(actor: Actor, name: str, seen: Seen = UNCHECKED) -> None:
    actor.require(Right.VAULT)
    with transaction() as db:
        entry = vault.named(db, name)
        _check_ownership(actor, entry)
        if users := sorted({link.agent for link in vault.links(db) if link.entry_id == entry.id}):
            raise FleetError(f"{entry.name} is still linked to: {', '.join(users)}.")
        revisions.check(db, entry.id, seen, {"value": None})
        events.record(db, actor, "secret-removed", entry.id)
        vault.remove(db, entry)


def _check_ownership(actor: Actor, entry: vault.Entry) -> None:
    if not actor.may_change_secret(entry):
        raise ForbiddenError(f"The vault entry {entry.name} is someone else's.", "name")
