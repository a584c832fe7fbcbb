"""Who may log in to the panel."""

import functools
from dataclasses import dataclass
from uuid import UUID, uuid4

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from fleet import keys
from fleet.store.db import Db, insert, one, update

_HASHER = PasswordHasher()


@dataclass(frozen=True)
class User:
    id: UUID
    name: str
    password_hash: str
    login_id: UUID
    sealed_platform_key: str | None


def first(db: Db) -> User | None:
    return one(db, User, "SELECT * FROM users ORDER BY name LIMIT 1")


def named(db: Db, name: str) -> User | None:
    return one(db, User, "SELECT * FROM users WHERE lower(name) = lower(%s)", [name.strip()])


def by_login_id(db: Db, login_id: str) -> User | None:
    return one(db, User, "SELECT * FROM users WHERE login_id::text = %s", [login_id])


def set_password(db: Db, name: str, password: str) -> User:
    values = {"password_hash": _HASHER.hash(password), "login_id": uuid4()}
    if user := named(db, name):
        return update(db, User, "users", user.id, values)
    return insert(db, User, "users", {"name": name, **values})


def platform_key(db: Db, user_id: UUID | None) -> str:
    user = one(db, User, "SELECT * FROM users WHERE id = %s", [user_id])
    return keys.decrypt(user.sealed_platform_key) if user and user.sealed_platform_key else ""


def set_platform_key(db: Db, user_id: UUID, key: str) -> None:
    update(db, User, "users", user_id, {"sealed_platform_key": keys.encrypt(key) if key else None})


def authenticate(db: Db, name: str, password: str) -> User | None:
    user = named(db, name)
    try:
        # An unknown name costs as much time as a known one.
        _HASHER.verify(user.password_hash if user else _decoy_hash(), password)
    except VerificationError:
        return None
    return user


@functools.cache
def _decoy_hash() -> str:
    return _HASHER.hash(uuid4().hex)
