"""Who may log in to the panel."""

import functools
from dataclasses import dataclass
from uuid import UUID, uuid4

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from fleet.access import keys
from fleet.access.policy import Actor, Role
from fleet.errors import FleetError, NotFoundError
from fleet.store.db import Db, insert, many, one, unique, update

HASHER = PasswordHasher()


@dataclass(frozen=True)
class User:
    id: UUID
    name: str
    password_hash: str | None
    sealed_platform_key: str | None
    role: Role
    issuer: str | None
    subject: str | None  # with one, they come in through single sign-on only

    @property
    def actor(self) -> Actor:
        return Actor(self.name, self.role, self.id)


def every(db: Db) -> list[User]:
    return many(db, User, "SELECT * FROM users ORDER BY lower(name)")


def first_admin(db: Db) -> User | None:
    """Find an admin with a password, who gets in whatever the OpenID provider does."""
    return next((user for user in every(db) if user.role == "admin" and user.password_hash), None)


def get(db: Db, user_id: UUID) -> User:
    if user := one(db, User, "SELECT * FROM users WHERE id = %s", [user_id]):
        return user
    raise NotFoundError("That user does not exist.")


def find(db: Db, name: str) -> User | None:
    return one(db, User, "SELECT * FROM users WHERE lower(name) = lower(%s)", [name.strip()])


def named(db: Db, name: str) -> User:
    if user := find(db, name):
        return user
    raise NotFoundError(f"There is no user named {name!r}.")


def create(db: Db, name: str, role: Role, password: str | None) -> User:
    values = {"name": name, "role": role, "password_hash": password and HASHER.hash(password)}
    with unique(users_name=FleetError(f"There is already a user named {name!r}.", "name")):
        return insert(db, User, "users", values)


def set_password(db: Db, user_id: UUID, password: str) -> User:
    values = {"password_hash": HASHER.hash(password)}
    return update(db, User, "users", user_id, values)


def with_subject(db: Db, issuer: str, subject: str) -> User | None:
    return one(
        db, User, "SELECT * FROM users WHERE (issuer, subject) = (%s, %s)", [issuer, subject]
    )


def set_subject(db: Db, user_id: UUID, issuer: str, subject: str) -> User:
    values = {"issuer": issuer, "subject": subject, "password_hash": None}
    with unique(users_subject=FleetError("Another user has that subject.", "subject")):
        return update(db, User, "users", user_id, values)


def set_role(db: Db, user_id: UUID, role: Role) -> None:
    update(db, User, "users", user_id, {"role": role})


def remove(db: Db, user_id: UUID) -> None:
    db.execute("UPDATE agents SET owner_id = NULL WHERE owner_id = %s", [user_id])
    db.execute("DELETE FROM users WHERE id = %s", [user_id])


def platform_key(db: Db, user_id: UUID | None) -> str:
    user = one(db, User, "SELECT * FROM users WHERE id = %s", [user_id])
    return keys.decrypt(user.sealed_platform_key) if user and user.sealed_platform_key else ""


def set_platform_key(db: Db, user_id: UUID, key: str) -> None:
    update(db, User, "users", user_id, {"sealed_platform_key": keys.encrypt(key) if key else None})


def authenticate(db: Db, name: str, password: str) -> User | None:
    user = find(db, name)
    stored = user.password_hash if user else None
    try:
        # An unknown name costs as much time as a known one.
        HASHER.verify(stored or _decoy_hash(), password)
    except VerificationError:
        return None
    return user if stored else None


@functools.cache
def _decoy_hash() -> str:
    return HASHER.hash(uuid4().hex)
