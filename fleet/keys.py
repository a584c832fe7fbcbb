"""Secrets at rest. The first key encrypts and every key decrypts."""

import functools
import hashlib
import os

from cryptography.fernet import Fernet, InvalidToken

from fleet import texts
from fleet.errors import FleetError
from fleet.settings import settings


class MissingKeyError(FleetError):
    pass


def encrypt(secret: str) -> str:
    """The key's id goes in front, so that a missing key can be named."""
    if not _keys():
        raise MissingKeyError(f"There is no encryption key in {_source()}.")
    key_id, key = next(iter(_keys().items()))
    return f"{key_id}:{key.encrypt(secret.encode()).decode()}"


def decrypt(sealed: str) -> str:
    key_id, _, token = sealed.partition(":")
    if key_id not in _keys():
        raise MissingKeyError(
            f"The database was encrypted with the key whose id is {key_id}, "
            f"and that key is not in {_source()}. Put it back there."
        )
    try:
        return _keys()[key_id].decrypt(token).decode()
    except InvalidToken:
        raise MissingKeyError(f"A secret under the key {key_id} is damaged.") from None


def create_first() -> None:
    if not _keys():
        settings().home.mkdir(mode=0o711, parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with os.fdopen(os.open(settings().home / "keys", flags, 0o600), "wb", 0) as file:
            file.write(Fernet.generate_key() + b"\n")
            os.fsync(file.fileno())  # before any row depends on it
        _keys.cache_clear()


def _source() -> str:
    return "GENIE_KEYS" if settings().keys else str(settings().home / "keys")


@functools.cache
def _keys() -> dict[str, Fernet]:
    path = settings().home / "keys"
    listed = settings().keys or (texts.read_text(path).split() if path.exists() else [])
    try:
        return {hashlib.sha256(key.encode()).hexdigest()[:8]: Fernet(key) for key in listed}
    except ValueError:
        raise MissingKeyError(f"{_source()} holds something that is not a key.") from None
