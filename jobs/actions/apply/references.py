"""What stands for a secret in a fleet file: {vault: NAME} and {stored: true}."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from fleet.access.policy import Actor
from fleet.errors import FleetError, at
from fleet.marquees.config import SECRETS as MARQUEE_SECRETS
from fleet.store import vault
from fleet.store.db import Db

# YAML gives an empty text for a key with nothing after it.
Mapped = BeforeValidator(lambda value: {} if value == "" else value)
Entries = Annotated[dict[str, Annotated[dict[str, Any], Mapped]], Mapped]

# What to write in place of `{stored: true}` when nothing is stored, as in a copy of an export.
A_SECRET = "Put it in the vault with `geniectl vault set NAME`, and write {vault: NAME}."
A_VALUE = "Write its value, or {vault: NAME}."
A_PATH = "Give its `path`. `export --to FOLDER` writes the files."
A_URL = "Write the URL, or {vault: NAME}. `export` leaves URLs out, as they can be signed."
ADVICE = {
    "env": f"{A_VALUE} `export` writes the values of the variables that `plain_env` names.",
    "mcp_servers": "Write the server's `command` or `url`, as in its mcpServers JSON.",
    "password": A_SECRET,
    "secret": A_SECRET,
    **dict.fromkeys(MARQUEE_SECRETS, A_SECRET),
}


def is_stored(value: Any) -> bool:
    return is_reference(value) and "stored" in value


def refuse_literals(entry: dict[str, Any], secret_keys: tuple[str, ...]) -> None:
    for key in secret_keys:
        with at(key):
            if entry.get(key) and not is_reference(entry[key]):
                raise FleetError(
                    f"{key} is a secret. Put it in the vault, and write {{vault: NAME}}."
                )


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() in ({"vault"}, {"stored"})


def resolved(db: Db, actor: Actor, value: Any, current: Any, advice: str = A_VALUE) -> Any:
    """Replace each {vault: NAME} and {stored: true} in the value by what it stands for."""
    if not isinstance(value, dict):
        return value
    if not is_reference(value):
        found = {}
        for key, inner in value.items():
            with at(key):
                held = current.get(key) if isinstance(current, dict) else None
                found[key] = resolved(db, actor, inner, held, ADVICE.get(key, advice))
        return found
    if "vault" in value:
        return vault.take(db, actor, str(value["vault"])).value
    if current is None:
        raise nothing_stored(advice)
    return current


def nothing_stored(advice: str) -> FleetError:
    return FleetError(
        f"Nothing is stored for this yet, so {{stored: true}} cannot keep it. {advice}"
    )
