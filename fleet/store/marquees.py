"""Marquees: the Docker hosts."""

import json
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from fleet.access import keys
from fleet.agents.config import Registry
from fleet.errors import FleetError, NotFoundError
from fleet.gateway import client as gateway_client
from fleet.genies.gate import GONE, MarqueeState
from fleet.genies.probes import Endpoint
from fleet.genies.target import url_of
from fleet.marquees import ssh
from fleet.marquees.config import MarqueeConfig, address_to_probe
from fleet.settings import settings
from fleet.store.db import Db, column, insert, many, one, unique, update
from fleet.store.installation import Installation
from fleet.store.tokens import hashed
from fleet.tls import certificates
from fleet.tls.config import TLS_SECRETS

_PLAIN = set(MarqueeConfig.model_fields) - {"ssh_key", "registries", "private_allow", *TLS_SECRETS}


@dataclass(frozen=True)
class Marquee:
    id: UUID
    name: str
    root_domain: str
    address: str
    ssh_port: int
    ssh_user: str
    sealed_ssh_key: str
    host_key: str
    https_port: int
    probe_address: str
    sealed_registries: str
    funding_url: str
    funded: bool
    status: str
    infra_state: str
    certificate: str
    sealed_certificate_key: str
    certificate_expires_at: datetime
    setup: str
    setup_generation: int
    setup_attempts: int
    setup_next_try_at: datetime | None
    setup_detail: str
    ever_ready: bool
    silent_since: datetime | None
    look_problem: str
    docker_problem: str
    tls_warning: str
    unknown_projects: list[str]
    report_token_hash: str
    root_docker: bool
    firewall: bool
    tls: str
    acme_directory: str
    acme_email: str
    acme_dns_url: str
    dns_resolver: str
    eab_kid: str
    trusted_ca: str
    sealed_tls_secrets: str | None
    sealed_acme_dns_account: str | None
    cname_target: str
    served_until: datetime | None
    served_problem: str
    served_problem_since: datetime | None
    failed_orders: int
    next_order_at: datetime | None
    offered_host_key: str
    checkup: list[dict[str, str]]
    checkup_at: datetime | None
    checkup_wanted: bool
    memory_mb: int
    free_disk_mb: int | None
    providers: list[str]
    panel_upstream: str
    images_wanted: bool
    ssh_problem: str
    ssh_problem_since: datetime | None
    https_silent_since: datetime | None
    image_problems: dict[str, str]
    docker_repository: str
    private_allow: list[str]
    has_gateway: bool | None
    gateway_silent_since: datetime | None
    journal: UUID | None
    journal_cursor: UUID | None

    def endpoint(self, name: str, private_ca: str) -> Endpoint:
        ca = private_ca if self.tls == "private-ca" else self.trusted_ca
        return Endpoint(url_of(name, self.root_domain, self.https_port), self.address_to_probe, ca)

    def gateway_link(self, this: Installation) -> gateway_client.Link:
        endpoint = self.endpoint(gateway_client.NAME, this.ca_certificate)
        return gateway_client.Link(endpoint, this.gateway_key(self.id))

    @property
    def gateway_warning(self) -> str:
        if self.has_gateway is False:
            return (
                "It has no gateway, so its Genies hold their keys, and their spend is not counted. "
                "It gets one with a current runtime image."
            )
        if not has_lasted(self.gateway_silent_since):
            return ""
        return (
            f"Its gateway does not answer the control plane at {gateway_client.NAME}."
            f"{self.root_domain}, so no spend is collected, and no new key or budget arrives. "
            "Check that name's DNS record and certificate, or set the Marquee up again."
        )

    @property
    def orders_certificates(self) -> bool:
        return self.tls in ("wildcard", "per-name")

    @property
    def host_key_warning(self) -> str:
        if not self.offered_host_key:
            return ""
        return (
            f"Its host key has changed, so nothing is done there. Trusted: "
            f"{ssh.fingerprint(self.host_key)}. Shown: {ssh.fingerprint(self.offered_host_key)}."
        )

    @property
    def ssh_warning(self) -> str:
        # Until its first setup is through, the setup says what stands in its way.
        return self.ssh_problem if self.ever_ready else ""

    @property
    def https_warning(self) -> str:
        if self.https_silent_since is None:
            return ""
        return (
            f"Its port {self.https_port} has not answered the control plane since "
            f"{self.https_silent_since.astimezone(UTC):%Y-%m-%d %H:%M} UTC. "
            "Check the host, its firewall and its DNS records."
        )

    @property
    def disk_warning(self) -> str:
        if self.free_disk_mb is None or self.free_disk_mb >= settings().min_free_disk_mb:
            return ""
        return f"Its disk is nearly full: deploys need {settings().min_free_disk_mb} MB free."

    @property
    def state(self) -> MarqueeState:
        return MarqueeState(self.root_domain, self.funded, self.status, self.infra_state)

    @property
    def address_to_probe(self) -> str:
        return address_to_probe(self.address, self.probe_address)

    @property
    def condition(self) -> str:
        """The Marquee's state in one word, the most serious first."""
        if not self.funded:
            return "unfunded"
        if self.infra_state in GONE:
            return self.infra_state
        if self.offered_host_key:
            return "untrusted"
        if self.silence:
            return "silent"
        if self.status == "active" and (self.ssh_warning or self.https_warning):
            return "unreachable"
        return self.setup if self.status == "active" else self.status

    @property
    def warnings(self) -> list[str]:
        ssh_trouble = list(dict.fromkeys([self.setup_detail, self.look_problem, self.ssh_warning]))
        found = [self.host_key_warning] if self.offered_host_key else ssh_trouble
        found += [self.silence or self.https_warning, self.tls_warning, self.disk_warning]
        found.append(self.gateway_warning)
        if self.root_docker:
            found.append("Its Genies have the full Docker socket, so they are root on this host.")
        if self.docker_problem:
            found.append(f"Docker is unwell: {self.docker_problem}")
        if self.unknown_projects:
            names = ", ".join(self.unknown_projects)
            found.append(
                "These projects are from before a removal or newer than the database, "
                f"and are left alone: {names}."
            )
        return list(filter(None, found))

    @property
    def silence(self) -> str:
        if self.silent_since is None or not has_lasted(self.silent_since):
            return ""
        return f"Not answering since {self.silent_since.astimezone(UTC):%Y-%m-%d %H:%M} UTC."

    @property
    def account(self) -> ssh.Account:
        key = keys.decrypt(self.sealed_ssh_key)
        return ssh.Account(self.address, self.ssh_port, self.ssh_user, key, self.host_key)

    @property
    def public_key(self) -> str:
        return ssh.public_half(keys.decrypt(self.sealed_ssh_key)) if self.address else ""

    def config(self) -> MarqueeConfig:
        registries = json.loads(keys.decrypt(self.sealed_registries))
        return MarqueeConfig.model_construct(
            **{name: getattr(self, name) for name in _PLAIN},
            **(
                json.loads(keys.decrypt(self.sealed_tls_secrets)) if self.sealed_tls_secrets else {}
            ),
            private_allow=tuple(self.private_allow),
            ssh_key=keys.decrypt(self.sealed_ssh_key),
            registries=tuple(Registry(**registry) for registry in registries),
        )


def has_lasted(since: datetime | None) -> bool:
    """Whether a silence that began then is long enough to warn of."""
    patience = timedelta(seconds=settings().silence_warning_seconds)
    return since is not None and datetime.now(UTC) - since >= patience


def get(db: Db, marquee_id: UUID, for_update: bool = False) -> Marquee:
    lock = "FOR NO KEY UPDATE" if for_update else ""
    if marquee := one(db, Marquee, f"SELECT * FROM marquees WHERE id = %s {lock}", [marquee_id]):
        return marquee
    raise NotFoundError("That Marquee does not exist.")


def named(db: Db, name: str) -> Marquee:
    query = "SELECT * FROM marquees WHERE lower(name) = lower(%s)"
    if marquee := one(db, Marquee, query, [name.strip()]):
        return marquee
    raise NotFoundError(f"There is no Marquee named {name!r}.")


def every(db: Db) -> list[Marquee]:
    return many(db, Marquee, "SELECT * FROM marquees ORDER BY lower(name)")


def with_ids(db: Db, marquee_ids: set[UUID]) -> list[Marquee]:
    return many(db, Marquee, "SELECT * FROM marquees WHERE id = ANY(%s)", [list(marquee_ids)])


def names(db: Db) -> dict[UUID, str]:
    return dict(db.execute("SELECT id, name FROM marquees ORDER BY lower(name)").fetchall())


def create(db: Db, config: MarqueeConfig, certificate: certificates.Pair) -> Marquee:
    with unique(**_taken()):
        return insert(db, Marquee, "marquees", _columns(config) | _certificate(certificate))


def save(db: Db, marquee_id: UUID, config: MarqueeConfig) -> Marquee:
    db.execute("UPDATE backups SET marquee = %s WHERE marquee_id = %s", [config.name, marquee_id])
    with unique(**_taken()):
        return update(db, Marquee, "marquees", marquee_id, _columns(config))


def set_state(db: Db, marquee_id: UUID, **state: Any) -> Marquee:
    get(db, marquee_id, for_update=True)  # it may have been removed
    return update(db, Marquee, "marquees", marquee_id, state)


def set_image_problems(db: Db, marquee_id: UUID, problems: dict[str, str]) -> None:
    set_state(db, marquee_id, image_problems=Jsonb(problems))


def hold_hosts(db: Db) -> None:
    """Keep others from adding a host until the transaction ends."""
    db.execute("SELECT pg_advisory_xact_lock(hashtext('genie-fleet hosts'))")


def new_report_token(db: Db, marquee_id: UUID) -> str:
    token = secrets.token_urlsafe(32)
    set_state(db, marquee_id, report_token_hash=hashed(token))
    return token


def by_report_token(db: Db, token: str) -> Marquee | None:
    return one(db, Marquee, "SELECT * FROM marquees WHERE report_token_hash = %s", [hashed(token)])


def renew_certificate(db: Db, marquee_id: UUID, certificate: certificates.Pair) -> None:
    update(db, Marquee, "marquees", marquee_id, _certificate(certificate))
    request_setup(db, marquee_id)


def request_setup(db: Db, marquee_id: UUID) -> None:
    db.execute(
        """UPDATE marquees SET setup = 'pending', setup_generation = setup_generation + 1,
               setup_attempts = 0, setup_next_try_at = NULL, setup_detail = '' WHERE id = %s""",
        [marquee_id],
    )


def setups_due(db: Db) -> list[UUID]:
    return column(
        db,
        """SELECT id FROM marquees
           WHERE setup = 'pending' AND coalesce(setup_next_try_at <= now(), true)""",
    )


def clear_certificate_trouble(db: Db, marquee_id: UUID) -> None:
    db.execute(
        """UPDATE marquees SET served_problem = '', served_problem_since = NULL, tls_warning = '',
               failed_orders = 0, next_order_at = NULL WHERE id = %s""",
        [marquee_id],
    )


def with_a_gateway(db: Db) -> list[UUID]:
    return column(db, "SELECT id FROM marquees WHERE has_gateway")


def checkups_due(db: Db) -> list[UUID]:
    return column(db, "SELECT id FROM marquees WHERE checkup_wanted")


def save_checkup(db: Db, marquee_id: UUID, findings: list[dict[str, str]]) -> None:
    query = """UPDATE marquees SET checkup = %s, checkup_at = now(), checkup_wanted = false
               WHERE id = %s"""
    db.execute(query, [Jsonb(findings), marquee_id])


def memory_warning(db: Db, marquee: Marquee) -> str:
    query = """SELECT coalesce(sum(memory_mb), 0) FROM chats JOIN agents ON agents.id = agent_id
               WHERE marquee_id = %s AND wanted = 'run' AND chats.status <> 'stopped'"""
    [promised] = column(db, query, [marquee.id])
    if not 0 < marquee.memory_mb < promised:
        return ""
    return (
        f"Memory is overcommitted on {marquee.name}: its Genies may use {promised:,} MB, "
        f"and it has {marquee.memory_mb:,} MB."
    )


def remove(db: Db, marquee_id: UUID) -> None:
    """Delete the Marquee's rows. Its issued chat ids go too, so the reaper spares its projects."""
    db.execute(
        """DELETE FROM runs WHERE subject_id = %(id)s
           OR subject_id IN (SELECT id FROM chats WHERE marquee_id = %(id)s)""",
        {"id": marquee_id},
    )
    db.execute("DELETE FROM chats WHERE marquee_id = %s", [marquee_id])
    db.execute("DELETE FROM marquees WHERE id = %s", [marquee_id])


def finish_setup(db: Db, marquee: Marquee, setup: str, detail: str, wait: float = 0) -> bool:
    query = """UPDATE marquees SET setup = %(setup)s, setup_detail = %(detail)s,
                   ever_ready = ever_ready OR %(setup)s = 'ready',
                   images_wanted = images_wanted AND %(setup)s <> 'ready',
                   setup_attempts = setup_attempts + 1, setup_next_try_at = now() + %(wait)s
               WHERE id = %(id)s AND setup_generation = %(generation)s AND setup = 'pending'"""
    params = {"setup": setup, "detail": detail, "wait": timedelta(seconds=wait)}
    params |= {"id": marquee.id, "generation": marquee.setup_generation}
    return db.execute(query, params).rowcount > 0


def _taken() -> dict[str, FleetError]:
    return {
        "marquees_name": FleetError("Another Marquee has that name.", "name"),
        "marquees_root_domain": FleetError("Another Marquee has that root domain.", "root_domain"),
        "marquees_host": FleetError("That host is a Marquee already.", "address"),
    }


def _columns(config: MarqueeConfig) -> dict[str, Any]:
    registries = json.dumps([registry.model_dump() for registry in config.registries])
    return config.model_dump(include=_PLAIN) | {
        "private_allow": list(config.private_allow),
        "sealed_ssh_key": keys.encrypt(config.ssh_key),
        "sealed_registries": keys.encrypt(registries),
        "sealed_tls_secrets": keys.encrypt(config.tls_secrets()),
    }


def _certificate(pair: certificates.Pair) -> dict[str, Any]:
    return {
        "certificate": pair.certificate,
        "sealed_certificate_key": keys.encrypt(pair.key),
        "certificate_expires_at": pair.expires_at,
    }
