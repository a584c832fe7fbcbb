"""The one row that says which control plane this is."""

import hmac
import secrets
from dataclasses import dataclass
from uuid import UUID, uuid4

from fleet.access import keys
from fleet.store.db import Db, insert, many, one
from fleet.tls import certificates


@dataclass(frozen=True)
class Installation:
    id: UUID
    only_row: bool
    sealed_session_key: str
    ca_certificate: str
    sealed_ca_key: str
    sealed_backup_password: str
    owes_kept_addresses: bool

    @property
    def backup_password(self) -> str:
        return keys.decrypt(self.sealed_backup_password)

    @property
    def proxy_secret(self) -> str:
        """What a Marquee's Traefik shows the panel, to be believed about a client's address."""
        return self._derived("proxy")

    def gateway_key(self, marquee_id: UUID) -> str:
        """What the control plane shows that Marquee's gateway. The host has only its hash."""
        return self._derived(f"gateway {marquee_id}")

    def _derived(self, purpose: str) -> str:
        key = keys.decrypt(self.sealed_session_key).encode()
        return hmac.new(key, purpose.encode(), "sha256").hexdigest()

    @property
    def ca(self) -> certificates.Pair:
        return certificates.Pair(self.ca_certificate, keys.decrypt(self.sealed_ca_key))


def get(db: Db) -> Installation:
    return many(db, Installation, "SELECT * FROM installation")[0]


def take_owed_kept_addresses(db: Db) -> bool:
    query = "UPDATE installation SET owes_kept_addresses = false WHERE owes_kept_addresses"
    return db.execute(query).rowcount > 0


def ensure(db: Db) -> None:
    """Create the installation's row if it is missing.

    A key is made only for a new database. An old one must open with the keys at hand.
    """
    if existing := one(db, Installation, "SELECT * FROM installation"):
        keys.decrypt(existing.sealed_session_key)
        query = """UPDATE installation SET sealed_backup_password = %s
                   WHERE sealed_backup_password IS NULL"""
        db.execute(query, [keys.encrypt(secrets.token_urlsafe(32))])
        return
    if not keys.ids():
        keys.add_first()
    new_id = uuid4()
    ca = certificates.new_ca(f"genie-fleet {new_id}")
    values = {
        "id": new_id,
        "sealed_session_key": keys.encrypt(secrets.token_urlsafe(32)),
        "sealed_backup_password": keys.encrypt(secrets.token_urlsafe(32)),
        "ca_certificate": ca.certificate,
        "sealed_ca_key": keys.encrypt(ca.key),
    }
    insert(db, Installation, "installation", values)
