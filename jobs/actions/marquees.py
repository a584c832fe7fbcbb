"""Add, edit, set up and remove Marquees."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from fleet.access import keys
from fleet.access.policy import Actor, Right
from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS, provider_named
from fleet.errors import FleetError
from fleet.marquees import ssh
from fleet.marquees.config import SETTINGS, MarqueeConfig, Port, UserName
from fleet.settings import settings
from fleet.store import (
    agents,
    chats,
    copies,
    events,
    images,
    installation,
    leftovers,
    logins,
    marquees,
    overview,
    revisions,
    transitions,
)
from fleet.store.db import Db, transaction
from fleet.store.marquees import Marquee
from fleet.store.revisions import UNCHECKED, Seen
from fleet.support.validation import Address, Input, confirms, plainly
from fleet.tls import certificates, own_certificate
from fleet.tls.config import TlsConfig
from jobs.queries import waiting_rooms
from jobs.queue import errands, queues
from jobs.rules import availability, credentials, withdrawals
from jobs.rules import backups as backup_rules
from jobs.rules import tasks as task_rules
from jobs.work import readings

ADDRESSING = {"root_domain", "https_port"}
CONNECTION = {"address", "ssh_port", "ssh_user", "ssh_key", "host_key"}
EDGE = ADDRESSING | set(TlsConfig.model_fields)


class _SshServer(Input):
    address: Address
    ssh_port: Port = 22
    ssh_user: UserName = ""
    ssh_key: ssh.PrivateKey = ""


_SSH_SERVER = {"address", "ssh_port"}


def add(actor: Actor, fields: Mapping[str, Any], providers: Sequence[str] = ()) -> Marquee:
    actor.require(Right.MARQUEES)
    wanted = list(dict.fromkeys(provider_named(name).name for name in providers))
    scanned = scan_host_key(fields)
    with transaction() as db:
        marquee = create(db, actor, fields, scanned)
        marquee = marquees.set_state(db, marquee.id, providers=wanted)
    queues.enqueue_setup(marquee.id)
    return marquee


def scan_host_key(fields: Mapping[str, Any]) -> str:
    """Ask a new Marquee for its host key, unless one is given. Call it outside any transaction."""
    if fields.get("host_key") or not fields.get("address"):
        return ""
    given = {name: fields[name] for name in fields.keys() & _SshServer.model_fields}
    with plainly():
        server = _SshServer.model_validate(given)
    if not (server.address and server.ssh_user):
        return ""  # the whole config is refused next
    account = (server.address, str(server.ssh_port), server.ssh_user, keys.encrypt(server.ssh_key))
    with waiting_rooms.READS.place(server.address):
        return errands.ask(readings.host_key, *account, seconds=settings().ssh_pace_seconds + 20)


def create(db: Db, actor: Actor, fields: Mapping[str, Any], scanned: str) -> Marquee:
    """Add a Marquee.

    Without a host key, the scanned one is pinned. Without an SSH key, one is made.
    """
    actor.require(Right.MARQUEES)
    generating = bool(fields.get("address")) and not fields.get("ssh_key")
    with plainly():
        config = MarqueeConfig.model_validate(
            {**fields, "ssh_key": ssh.new_key()} if generating else fields
        )
    if config.tls == "own":
        own_certificate.check(config, config.root_domain)
    if config.address and not config.host_key:
        if not scanned:
            raise FleetError("The Marquee was removed just now. Try again.")
        config = config.model_copy(update={"host_key": scanned})
    _refuse_twin(db, config)
    certificate = certificates.wildcard(installation.get(db).ca, config.root_domain)
    marquee = marquees.create(db, config, certificate)
    pinned = f"Host key {ssh.fingerprint(config.host_key)}." if config.host_key else ""
    events.record(db, actor, "created", marquee.id, pinned)
    if not generating:
        return marquee
    detail = f"Add its public key to the authorized_keys of {config.ssh_user}, then set it up."
    return marquees.set_state(db, marquee.id, setup="waiting", setup_detail=detail)


def _refuse_twin(db: Db, config: MarqueeConfig, own_id: UUID | None = None) -> None:
    """Refuse a host that is a Marquee already, under whatever name or address."""
    marquees.hold_hosts(db)
    for other in marquees.every(db):
        if config.host_key and other.host_key == config.host_key and other.id != own_id:
            raise FleetError(
                f"That host is a Marquee already: {other.name} has the same host key. If it is a "
                "clone of that machine, give it SSH host keys of its own.",
                "address",
            )


def change(
    actor: Actor,
    marquee_id: UUID,
    fields: Mapping[str, Any],
    registry: Registry | None = None,
    removed_registries: Sequence[str] = (),
    seen: Seen = UNCHECKED,
    **switches: bool | None,
) -> Marquee:
    """Change a Marquee. The switches are `funded` and `enabled`."""
    with transaction() as db:
        apply_change(db, actor, marquee_id, fields, registry, removed_registries, seen)
        return availability.switch(db, actor, marquee_id, **switches)


def apply_change(
    db: Db,
    actor: Actor,
    marquee_id: UUID,
    fields: Mapping[str, Any],
    registry: Registry | None = None,
    removed_registries: Sequence[str] = (),
    seen: Seen = UNCHECKED,
) -> Marquee:
    actor.require(Right.MARQUEES)
    marquee = marquees.get(db, marquee_id, for_update=True)
    before = marquee.config()
    kept = [each for each in before.registries if each.host not in removed_registries]
    registries = {each.host: each for each in (*kept, registry) if each}
    with plainly():
        wanted = {**dict(before), "registries": tuple(registries.values()), **fields}
        after = MarqueeConfig.model_validate(wanted)
    given = {*fields, "registries"}
    changed = [name for name, new in after if name in given and new != getattr(before, name)]
    if before.ssh_key and after.ssh_key and marquee.public_key == ssh.public_half(after.ssh_key):
        changed = [name for name in changed if name != "ssh_key"]  # it is only written differently
    if not changed:
        return marquee
    stored = {n: SETTINGS[n].shown(getattr(before, n)) for n in changed if n != "registries"}
    logins_changed = set(before.registries) ^ set(after.registries)
    stored |= {f"registries.{each.host}": None for each in logins_changed}
    revisions.replace(db, actor, marquee_id, seen, stored)
    _check_change(db, marquee_id, after, set(changed))
    marquees.save(db, marquee_id, after)
    detail = f"Changed: {', '.join(changed)}."
    if "host_key" in changed:
        detail += f" The trusted host key is now {ssh.fingerprint(after.host_key)}."
    events.record(db, actor, "edited", marquee_id, detail)
    _follow_up(db, actor, marquee, after, set(changed))
    return marquees.get(db, marquee_id)


def _check_change(db: Db, marquee_id: UUID, after: MarqueeConfig, changed: set[str]) -> None:
    if changed & ADDRESSING and any(chat.compose for chat in chats.on_marquee(db, marquee_id)):
        message = "A Marquee keeps its root domain and port: they are its Genies' address."
        raise FleetError(message, min(changed & ADDRESSING))
    if after.address and not after.host_key:
        raise FleetError("A Marquee over SSH needs a host key.", "host_key")
    if "host_key" in changed and changed & _SSH_SERVER:
        _refuse_twin(db, after, marquee_id)
    if after.tls == "own" and changed & EDGE:
        own_certificate.check(after, after.root_domain)


def _follow_up(
    db: Db, actor: Actor, marquee: Marquee, after: MarqueeConfig, changed: set[str]
) -> None:
    availability.retry_chats(db, actor, marquee.id, "The Marquee was edited.")
    for chat in chats.on_marquee(db, marquee.id) if "root_docker" in changed else []:
        if not after.root_docker:
            withdrawals.take_down(db, actor, chat, "Removed: the full Docker socket.")
        elif transitions.stamp_drift(db, chat, actor, "Changed: Docker access."):
            transitions.apply_now(db, chat, actor)
    if "host_key" in changed:
        marquees.set_state(db, marquee.id, offered_host_key="")
    if changed & CONNECTION:
        marquees.set_state(db, marquee.id, look_problem="", ssh_problem="", ssh_problem_since=None)
    if "acme_dns_url" in changed:
        marquees.set_state(db, marquee.id, sealed_acme_dns_account=None, cname_target="")
    if "root_domain" in changed or ("tls" in changed and after.tls == "private-ca"):
        renewed = certificates.wildcard(installation.get(db).ca, after.root_domain)
        marquees.renew_certificate(db, marquee.id, renewed)
    if changed & EDGE:
        marquees.clear_certificate_trouble(db, marquee.id)
    # The setup tries a new connection out, which may lead to another user or a reinstalled host.
    needs_setup = changed & {*EDGE, *CONNECTION, "firewall", "private_allow", "panel_upstream"}
    if needs_setup or marquee.setup in ("pending", "failed"):
        marquees.request_setup(db, marquee.id)


def trust_host_key(actor: Actor, marquee_id: UUID, fingerprint: str) -> None:
    """Trust the offered host key, if it has the fingerprint that the operator checked."""
    actor.require(Right.MARQUEES)
    with transaction() as db:
        offered = marquees.get(db, marquee_id, for_update=True).offered_host_key
        if not offered:
            raise FleetError("This Marquee shows no other key than the trusted one.")
        if fingerprint.strip() != ssh.fingerprint(offered):
            raise FleetError(f"The host shows {ssh.fingerprint(offered)}, so nothing was trusted.")
        apply_change(db, actor, marquee_id, {"host_key": offered})
    queues.enqueue_setup(marquee_id)


def request_checkup(actor: Actor, marquee_id: UUID) -> None:
    actor.require(Right.MARQUEES)
    with transaction() as db:
        marquees.set_state(db, marquee_id, checkup_wanted=True)
    queues.enqueue_checkup(marquee_id)


def remove(actor: Actor, marquee_id: UUID, confirmation: str) -> list[str]:
    """Remove a Marquee without touching its host. Return what was left undone there."""
    actor.require(Right.MARQUEES)
    with transaction() as db:
        marquee = marquees.get(db, marquee_id, for_update=True)
        if not confirms(confirmation, marquee.name):
            message = f"Nothing was removed. To confirm, type its name: {marquee.name}"
            raise FleetError(message, "confirm")
        genies, left = overview.every(db, marquee_id), []
        for genie in genies:
            chat = genie.chat
            if chat.has_work:
                left.append(f"The {chat.playbook} of {genie.agent.name} was abandoned.")
                events.record(db, actor, "abandoned", genie.agent.id, f"{marquee.name}: {left[-1]}")
            elif chat.live:
                left.append(f"{genie.agent.name} was left running, as {chat.project}.")
        for copy in copies.owed_on(db, marquee_id):
            left.append(f"A {copy.kind} was abandoned.")
            backup_rules.end(db, actor, copy, "cancelled", "Its Marquee was removed.", resume=True)
        task_rules.interrupt_all(
            db, [genie.chat.id for genie in genies], "Its Marquee was removed."
        )
        holders = [a.id for a in agents.every(db) if logins.find(db, a.id, marquee_id)]
        events.record(db, actor, "removed", marquee_id, " ".join(left))
        leftovers.leave_behind(db, marquee_id)
        marquees.remove(db, marquee_id)
        for agent_id in holders:
            credentials.restate(db, agent_id)
    return left


def set_up_again(actor: Actor, marquee_id: UUID, providers: Sequence[str] = ()) -> None:
    """Ask for a setup.

    From now on it also keeps these providers' images. An update that failed is tried again.
    """
    actor.require(Right.MARQUEES)
    added = {provider_named(name).name for name in providers}
    with transaction() as db:
        kept = marquees.get(db, marquee_id, for_update=True).providers
        wanted = [name for name in PROVIDERS if name in added or name in kept]
        marquees.set_state(db, marquee_id, providers=wanted, images_wanted=True)
        images.unpin(db, marquee_id)
        marquees.request_setup(db, marquee_id)
        events.record(db, actor, "set-up-again", marquee_id, ", ".join(sorted(added)))
    queues.enqueue_setup(marquee_id)


def give_up_image(actor: Actor, marquee_id: UUID, provider: str) -> None:
    """Stop asking for an image that could not be fetched. One that the host has stays."""
    actor.require(Right.MARQUEES)
    name = provider_named(provider).name
    with transaction() as db:
        marquee = marquees.get(db, marquee_id, for_update=True)
        if name in marquee.image_problems:
            wanted = [each for each in marquee.providers if each != name]
            problems = {each: said for each, said in marquee.image_problems.items() if each != name}
            marquees.set_state(db, marquee_id, providers=wanted)
            marquees.set_image_problems(db, marquee_id, problems)
            events.record(db, actor, "image-given-up", marquee_id, name)
