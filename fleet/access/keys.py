"""Secrets at rest. The first key encrypts and every key decrypts."""

import hashlib
import os

from cryptography.fernet import Fernet, InvalidToken

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import texts


class MissingKeyError(FleetError):
    pass


def encrypt(secret: str) -> str:
    """Encrypt with the first key.

    The key's id goes in front, so that a missing key can be named.
    """
    for key_id, key in _keys().items():
        return f"{key_id}:{key.encrypt(secret.encode()).decode()}"
    raise MissingKeyError(f"There is no encryption key in {_source()}.")


def decrypt(sealed: str) -> str:
    key_id, _, token = sealed.partition(":")
    if (key := _keys().get(key_id)) is None:
        raise MissingKeyError(
            f"The database was encrypted with the key whose id is {key_id}, "
            f"and that key is not in {_source()}. Put it back there."
        )
    try:
        return key.decrypt(token).decode()
    except InvalidToken:
        raise MissingKeyError(f"A secret under the key {key_id} is damaged.") from None


def id_of(sealed: str) -> str:
    return sealed.partition(":")[0]


def ids() -> list[str]:
    return list(_keys())


def add_first() -> None:
    """Make a key that encrypts from now on. The others stay, since they still decrypt."""
    if settings().keys:
        raise FleetError("GENIE_KEYS is set, so put a new key at its front, on every machine.")
    settings().home.mkdir(mode=0o711, parents=True, exist_ok=True)
    draft = settings().home / "keys.draft"
    draft.touch(0o600)
    with draft.open("w") as file:
        file.write("\n".join([Fernet.generate_key().decode(), *listed(), ""]))
        file.flush()
        os.fsync(file.fileno())  # before any row depends on it
    draft.replace(settings().home / "keys")
    folder = os.open(settings().home, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _source() -> str:
    return "GENIE_KEYS" if settings().keys else str(settings().home / "keys")


def listed() -> list[str]:
    """Read afresh each time, so that a running control plane follows a rotation."""
    path = settings().home / "keys"
    return settings().keys or (texts.read_text(path).split() if path.exists() else [])


def _keys() -> dict[str, Fernet]:
    try:
        return {hashlib.sha256(key.encode()).hexdigest()[:8]: Fernet(key) for key in listed()}
    except ValueError:
        raise MissingKeyError(f"{_source()} holds something that is not a key.") from None
