"""Create, edit, revoke and delete Agents."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from pydantic import TypeAdapter

from fleet.access.policy import Actor, Right
from fleet.agents import deployable
from fleet.agents.config import SETTINGS, TOKENS, AgentConfig
from fleet.agents.providers import provider_named
from fleet.errors import Agreed, FleetError, ForbiddenError, NotFoundError, at, require_consent
from fleet.gateway import allow_lists, destinations
from fleet.store import (
    access,
    agents,
    backups,
    chats,
    copies,
    events,
    leftovers,
    logins,
    marquees,
    revisions,
    sleep,
    timers,
    transitions,
    users,
    vault,
)
from fleet.store.agents import Agent
from fleet.store.db import Db, transaction
from fleet.support.declarations import show
from fleet.support.validation import plainly
from jobs.actions import edits
from jobs.actions.backups import Removal, check_retention, remove_chosen
from jobs.actions.chats import check_purge
from jobs.actions.edits import Attached, Edit
from jobs.queue import queues
from jobs.rules import backups as backup_rules
from jobs.rules import credentials, grants, withdrawals
from jobs.rules import tasks as task_rules

UNSEEN_BY_GENIES = {name for name, each in SETTINGS.items() if not each.redeploys}
CREDENTIAL_FIELDS = {"provider", "auth", "api_key", "oauth_token"}
LOSES_CREDENTIALS = (
    "This removes its stored key or login, which is never sent to another company, and stops its "
    "Genies until it has a new one. You can also enter the new key now."
)


def add(actor: Actor, edit: Edit) -> Agent:
    actor.require(Right.ADD)
    edits.check_urls(actor, edit.files, edit.agreed)
    with transaction() as db:
        return create(db, actor, edit)


def create(db: Db, actor: Actor, edit: Edit) -> Agent:
    actor = access.admit(db, actor)
    actor.require(Right.ADD)
    entries = _entries(db, actor, edit)
    config = _validated({"env": {}, "mcp_servers": {}}, edit, entries)
    deployable.check(None, config)
    owner = users.first_admin(db)
    agent = agents.create(db, config, actor.user_id or (owner.id if owner else None))
    _check_fields(db, actor, agent, AgentConfig(name=config.name, provider=config.provider), config)
    for name, entry in entries.items():
        vault.link(db, actor, agent.id, name, entry)
    edits.attach(db, agent, edit)
    events.record(db, actor, "created", agent.id)
    if actor.user_id:
        access.note_edit(db, agent.id, actor.user_id)
    return credentials.restate(db, agent.id)


def change(actor: Actor, agent_id: UUID, edit: Edit) -> Agent:
    if any(file.url for file in edit.files):
        with transaction() as db:
            access.check(db, actor, Right.EDIT, agents.get(db, agent_id))
        edits.check_urls(actor, edit.files, edit.agreed)
    with transaction() as db:
        return apply_edit(db, actor, agent_id, edit)


def apply_edit(db: Db, actor: Actor, agent_id: UUID, edit: Edit) -> Agent:
    if "api_key" in edit.fields and not str(edit.fields["api_key"]).strip():
        raise FleetError("The API key is empty. To remove the key, revoke the Agent.", "api_key")
    actor = access.admit(db, actor)
    # Before the Agent, in the order in which a rotation locks them.
    entries = _entries(db, actor, edit)
    agent = access.lock_for_change(db, actor, Right.EDIT, agent_id)
    before = agent.config()
    current = before.model_dump()
    with at("provider"):
        provider = provider_named(str(edit.fields.get("provider", agent.provider)))
    ends_logins = provider.name != agent.provider and bool(logins.of_agent(db, agent_id))
    if provider.name != agent.provider:
        current["route"] = ""
    route = provider.route_or_default(str(edit.fields.get("route", current["route"])))
    old_route = provider.route_or_default(agent.route)
    changes_company = provider.name != agent.provider or route != old_route
    if changes_company:
        # One company's key is never sent to another.
        entries = {"api_key": None, "oauth_token": None} | entries
    after = _validated(current, edit, entries)
    deployable.check(before, after)
    _check_fields(db, actor, agent, before, after)
    for name in destinations.redirected(before, after):
        if name not in edit.fields and name not in entries:
            _check_may_redirect(db, actor, agent, name)
    check_retention(db, agent, after.backups_kept, edit.confirm)
    # What is in no vault entry cannot be brought back, so to drop it is to revoke it.
    linked, lost = vault.linked_fields(db, agent_id), before.credentials_lost_in(after)
    if ends_logins or (set(TOKENS) - linked.keys()).intersection(lost):
        access.check(db, actor, Right.REVOKE, agent)
    relinked = _relink(db, actor, agent, edit, entries)
    attached = edits.attach(db, agent, edit)
    attached = Attached([*relinked, *attached.changed], attached.for_genies)
    _check_conflicts(db, agent, edit, [*before.differences(after), *attached.changed])
    if changes_company and (ends_logins or CREDENTIAL_FIELDS.intersection(lost)):
        require_consent(edit.agreed, LOSES_CREDENTIALS, "provider")
    if ends_logins or lost:  # its Genies are taken down at once
        require_consent(edit.agreed, task_rules.interruption_of_agent(db, agent_id))
    if ends_logins:
        logins.remove_all(db, agent_id)
        withdrawals.withdraw_credentials(db, actor, agent_id, "Removed: login.", wipe=True)
    # Giving the same key again, or the mode alone, brings an expired or revoked Agent back.
    given_again = "api_key" in edit.fields or edit.fields.keys() == {"auth"}
    given_again = given_again or bool(CREDENTIAL_FIELDS.intersection(entries))
    agent, changed = _save(db, actor, agent, after, given_again, attached)
    if actor.user_id and changed - UNSEEN_BY_GENIES:
        access.note_edit(db, agent.id, actor.user_id)
    return agent


def allow_host(actor: Actor, agent_id: UUID, host: str) -> None:
    with transaction() as db:
        actor = access.admit(db, actor)
        agent = access.lock_for_change(db, actor, Right.EDIT, agent_id)
        if not agent.allowed_hosts:
            raise FleetError(f"{agent.name} has no allow-list, so it may reach any name already.")
        with at("host"), plainly():
            added = TypeAdapter(allow_lists.AllowedHost).validate_python(host)
        listed = [each for each in agent.allowed_hosts if each not in (allow_lists.NOTHING, added)]
        if added not in agent.allowed_hosts:
            apply_edit(db, actor, agent_id, Edit({"allowed_hosts": [*listed, added]}))


def _check_may_redirect(db: Db, actor: Actor, agent: Agent, name: str) -> None:
    """Refuse to send a stored token elsewhere, unless the actor could have put it there anyway."""
    entry_id = vault.linked_fields(db, agent.id).get(name)
    if not any(each.id == entry_id and each.is_open_to(actor) for each in vault.every(db)):
        raise ForbiddenError(
            f"This changes where its {SETTINGS[name].label} is sent. Enter that again with the "
            "change, or link one from the vault.",
            name,
        )


def _relink(
    db: Db, actor: Actor, agent: Agent, edit: Edit, entries: Mapping[str, vault.Entry | None]
) -> list[str]:
    """Store the links to the vault, and return the tokens whose link has changed."""
    before = vault.linked_fields(db, agent.id)
    for name in TOKENS:
        if name in entries or name in edit.fields:
            vault.link(db, actor, agent.id, name, None if name in edit.fields else entries[name])
    after = vault.linked_fields(db, agent.id)
    return [name for name in TOKENS if before.get(name) != after.get(name)]


def _check_conflicts(db: Db, agent: Agent, edit: Edit, changed: list[str]) -> None:
    if {"api_key", "oauth_token"}.intersection(changed):
        # A key is meant for the company and the address that were shown.
        changed = [*changed, "provider", "route", "model_url", "gateway"]
    if "git_token" in changed:
        changed = [*changed, "git_url", "git_host", "gateway"]
    stored = {name: show(agent.plain[name]) if name in agent.plain else None for name in changed}
    revisions.check(db, agent.id, edit.seen, stored)


def write_token(db: Db, actor: Actor, agent_id: UUID, name: str, value: str) -> None:
    """Follow a vault entry's new value, or with an empty one the end of its link."""
    agent = agents.get(db, agent_id, "FOR UPDATE")
    if name not in vault.linked_fields(db, agent_id):
        return  # it was unlinked while this waited for the Agent
    with plainly(agent.name):
        after = AgentConfig.model_validate(agent.config().model_dump() | {name: value})
    if not value:
        vault.link(db, actor, agent_id, name, None)
    _save(db, actor, agent, after, name in CREDENTIAL_FIELDS, Attached([] if value else [name], []))


def _check_fields(
    db: Db, actor: Actor, agent: Agent, before: AgentConfig, after: AgentConfig
) -> None:
    needed = before.rights_to_become(after)
    for right in needed:
        access.check(db, actor, right, agent)
    if Right.GRANT in needed:
        after.check_github_grant()


def _save(
    db: Db, actor: Actor, agent: Agent, after: AgentConfig, restate: bool, attached: Attached
) -> tuple[Agent, set[str]]:
    """Store the config and pass it on to the Genies. Also return which settings changed."""
    before = agent.config()
    changed = [name for name, value in after if value != getattr(before, name)]
    fields = list(dict.fromkeys([*before.differences(after), *attached.changed]))
    revisions.note(db, actor, agent.id, fields)
    if changed:
        agent = credentials.with_deploy_key(db, agents.save(db, agent, after))
    if restate or CREDENTIAL_FIELDS.intersection(changed):
        status = agent.current_status
        agent = credentials.restate(db, agent.id)
        if agent.current_status != status and not changed:
            changed.append("status")
            fields.append("status")
    if fields:
        events.record(db, actor, "edited", agent.id, f"Changed: {', '.join(fields)}.")
    if "sleep_after_minutes" in changed and not after.sleep_after_minutes:
        for chat in chats.of_agent(db, agent.id):
            sleep.wake(db, chat, actor, "Sleep was turned off.")
    changed += attached.for_genies
    if lost := before.credentials_lost_in(after):
        wipe = bool(CREDENTIAL_FIELDS.intersection(lost))
        withdrawals.withdraw_credentials(db, actor, agent.id, f"Removed: {', '.join(lost)}.", wipe)
    elif seen := set(changed) - UNSEEN_BY_GENIES:
        grants.pass_on(db, actor, agent, seen, f"Changed: {', '.join(changed)}.")
    if "backup_hours" in changed:
        timers.review_backups(db, agent.id)
    return agent, set(changed)


def renew_deploy_key(actor: Actor, agent_id: UUID) -> None:
    with transaction() as db:
        agent = access.lock_for_change(db, actor, Right.REVOKE, agent_id)
        if not agent.deploy_key:
            raise FleetError(f"{agent.name} has no deploy key. It gets one with an SSH URL.")
        agents.renew_deploy_key(db, agent_id)
        events.record(db, actor, "edited", agent_id, "Changed: deploy key.")
        for chat in chats.of_agent(db, agent_id):
            transitions.stamp_drift(db, chat, actor, "Changed: deploy key.")


def revoke(actor: Actor, agent_id: UUID, agreed: Agreed = None) -> None:
    with transaction() as db:
        agent = access.lock_for_change(db, actor, Right.REVOKE, agent_id)
        require_consent(agreed, task_rules.interruption_of_agent(db, agent_id))
        backup_rules.abandon(db, actor, agent_id, "The Agent was revoked.")
        agents.wipe_credentials(db, agent_id, "revoked")
        leftovers.request_stops(db, agent_id)
        revisions.note(db, actor, agent_id, TOKENS)
        if agent.status != "revoked" or any(getattr(agent.config(), name) for name in TOKENS):
            events.record(db, actor, "revoked", agent_id)
        asked = [
            transitions.request_credential_removal(db, c, actor)
            for c in chats.of_agent(db, agent_id)
        ]
    for chat in filter(None, asked):
        queues.enqueue_chat(chat)


def delete(actor: Actor, agent_id: UUID, confirmation: str, with_backups: Removal = False) -> str:
    """Purge the Agent on every Marquee and then delete it. Return what that does not reach."""
    with transaction() as db:
        agent = agents.get(db, agent_id)
        hosts = [marquees.get(db, chat.marquee_id) for chat in chats.of_agent(db, agent_id)]
    check_purge(actor, agent, confirmation, hosts)
    with transaction() as db:
        agents.get(db, agent_id, "FOR UPDATE")
        backup_rules.check_no_backup(copies.owed(db, agent_id))
        backup_rules.abandon(db, actor, agent_id, "The Agent is being deleted.")
        remove_chosen(db, actor, backups.of_agent(db, agent_id), with_backups)
        agents.wipe_credentials(db, agent_id, "deleting")
        leftovers.request_stops(db, agent_id)
        warning = leftovers.warning_for(db, agent_id)
        events.record(db, actor, "delete", agent_id, warning)
        asked = [transitions.request_purge(db, c, actor) for c in chats.of_agent(db, agent_id)]
    for chat in filter(None, asked):
        queues.enqueue_chat(chat)
    return f"It goes once every Marquee has confirmed its purge. {warning}".strip()


def finish_deletions() -> None:
    with transaction() as db:
        for agent in agents.finish_deletions(db):
            events.record(db, events.JOB, "deleted", agent.id, agent.name)


def _entries(db: Db, actor: Actor, edit: Edit) -> dict[str, vault.Entry | None]:
    for name in edit.links.keys() - set(TOKENS):
        raise FleetError(f"{name!r} cannot be linked. These can: {', '.join(TOKENS)}.")
    entries = {}
    for name, entry in edit.links.items():
        with at(name):
            entries[name] = vault.take(db, actor, entry) if entry else None
    return entries


def _validated(
    current: dict[str, Any], edit: Edit, entries: Mapping[str, vault.Entry | None]
) -> AgentConfig:
    for name in edit.fields.keys() & {name for name, entry in entries.items() if entry}:
        raise FleetError(
            f"Give the {SETTINGS[name].label} either as a value or from the vault.", name
        )
    for name in edit.mcp_servers.keys() - current["mcp_servers"].keys():
        if edit.mcp_servers[name] is None:
            raise NotFoundError(f"There is no MCP server named {name!r}.", "mcp_servers")
    values = current | {name: entry.value if entry else "" for name, entry in entries.items()}
    for name, changes in (("env", edit.env), ("mcp_servers", edit.mcp_servers)):
        merged = {**current[name], **changes}
        values[name] = {key: value for key, value in merged.items() if value is not None}
    with plainly():
        config = AgentConfig.model_validate({**values, **edit.fields})
    config.check_modes_are_offered()
    return config
