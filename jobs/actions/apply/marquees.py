"""The section `marquees` of a fleet file."""

from typing import Any

from pydantic import TypeAdapter

from fleet.access.policy import Actor, Right
from fleet.errors import at
from fleet.marquees.config import SECRETS as MARQUEE_SECRETS
from fleet.store import marquees
from fleet.store.db import Db, transaction
from fleet.support.validation import plainly
from jobs.actions import marquees as marquee_actions
from jobs.actions.apply.references import (
    Entries,
    refuse_literals,
    resolved,
)


def scan_new_hosts(actor: Actor, entries: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Get the host keys of new Marquees now, so that no lock waits for a host."""
    with transaction() as db:
        known = {name.lower() for name in marquees.names(db).values()}
    scanned = {}
    for name, entry in entries.items():
        if name.strip().lower() not in known:
            with at("marquees", name):
                actor.require(Right.MARQUEES)
                refuse_literals(entry, MARQUEE_SECRETS)
                with transaction() as db:
                    server = {k: entry[k] for k in entry.keys() & marquee_actions.CONNECTION}
                    server = resolved(db, actor, server, {})
                scanned[name] = marquee_actions.scan_host_key(server)
    return scanned


def apply(db: Db, actor: Actor, name: str, entry: dict[str, Any], scanned: str) -> None:
    actor.require(Right.MARQUEES)
    known = next((m for m in marquees.every(db) if m.name.lower() == name.strip().lower()), None)
    current: dict[str, Any] = known.config().model_dump() if known else {"registries": ()}
    current["registries"] = {each["host"]: each for each in current["registries"]}
    refuse_literals(entry, MARQUEE_SECRETS)
    fields = resolved(db, actor, entry, current) | {"name": name}
    if "registries" in entry:
        with plainly(), at("registries"):
            logins: dict[str, Any] = TypeAdapter(Entries).validate_python(entry["registries"])
            for host, login in logins.items():
                with at(host):
                    refuse_literals(login, ("password",))
        fields["registries"] = [{**fields["registries"][host], "host": host} for host in logins]
    if known:
        marquee_actions.apply_change(db, actor, known.id, fields)
    else:
        marquee_actions.create(db, actor, fields, scanned)
