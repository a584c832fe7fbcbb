"""Apply a whole fleet file, all or nothing. A dry run does all of it, and rolls back."""

import difflib
import secrets
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from fleet.access.policy import Actor, Right
from fleet.errors import FleetError, at
from fleet.fleet_file import files as fleet_file
from fleet.store import access, agents, marquees, routines, users
from fleet.store.db import Db, transaction
from fleet.support.validation import Input, plainly
from jobs.actions.apply import agents as agent_entries
from jobs.actions.apply import marquees as marquee_entries
from jobs.actions.apply import routines as routine_entries
from jobs.actions.apply import users as user_entries
from jobs.actions.apply.references import Entries
from jobs.queries.export import Exporter

# Any one of them is good for some section.
RIGHTS = (Right.EDIT, Right.ADD, Right.ROUTINE, Right.MARQUEES, Right.USERS)


class _Document(Input):
    users: Entries = {}
    marquees: Entries = {}
    agents: Entries = {}
    routines: Entries = {}


@dataclass(frozen=True)
class Applied:
    diff: str
    unlisted: list[str]  # what exists and is not in the file, and so was left alone
    marquees: list[str]
    agent_ids: list[UUID]


def apply(actor: Actor, document: dict[str, Any], dry_run: bool) -> Applied:
    actor.require_any(*RIGHTS)
    with plainly():
        wanted = _Document.model_validate(document)
    listed = {section: [name.strip().lower() for name in entries] for section, entries in wanted}
    for section, names in listed.items():
        with at(section):
            if len(set(names)) < len(names):
                raise FleetError(f"Two {section} have the same name but for its case.")
    salt = secrets.token_bytes(16)
    scanned = marquee_entries.scan_new_hosts(actor, wanted.marquees)
    agent_entries.check_new_urls(actor, wanted.agents)

    def lines(db: Db) -> list[str]:
        exporter = Exporter(db, actor, salt=salt)
        return fleet_file.dump(exporter.document(lambda s, n: n.lower() in listed[s])).splitlines()

    with transaction() as db:
        access.hold(db, exclusively=True)  # first, as sharing takes it before any Agent
        before = lines(db)
        user_entries.apply_all(db, actor, wanted.users)
        for name, entry in wanted.marquees.items():
            with at("marquees", name):
                marquee_entries.apply(db, actor, name, entry, scanned.get(name, ""))
        agent_ids = []
        for name, entry in wanted.agents.items():
            with at("agents", name):
                agent_ids.append(agent_entries.apply(db, actor, name, entry).id)
        for name, entry in wanted.routines.items():
            with at("routines", name):
                routine_entries.apply(db, actor, name, entry)
        diff = "\n".join(difflib.unified_diff(before, lines(db), "stored", "wanted", lineterm=""))
        stored = _stored_names(db, actor, wanted.model_fields_set)
        unlisted = [
            n for part, names in stored.items() for n in names if n.lower() not in listed[part]
        ]
        if dry_run:
            db.rollback()
    return Applied(diff, unlisted, list(wanted.marquees), agent_ids)


def _stored_names(db: Db, actor: Actor, sections: set[str]) -> dict[str, list[str]]:
    """List what the actor can see. Users and routines count only if the file has that section."""
    seen = {each.id: each.name for each in agents.every(db) if actor.may(Right.SEE, each)}
    names = {
        "marquees": [each.name for each in marquees.every(db) if actor.may(Right.MONITOR)],
        "agents": list(seen.values()),
    }
    if "users" in sections and actor.may(Right.USERS):
        names["users"] = [each.name for each in users.every(db)]
    if "routines" in sections:
        names["routines"] = [each.name for each in routines.every(db) if each.agent_id in seen]
    return names
