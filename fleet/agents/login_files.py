"""What can be told from a CLI's credential file."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime

from fleet.agents.providers.entry import Login, Provider
from fleet.errors import FleetError

LONGEST = 100_000


def login_of(provider: Provider) -> Login:
    if provider.login is None:
        raise FleetError(f"{provider.title} has no OAuth login.")
    return provider.login


def check_env(provider: Provider, env: Mapping[str, str]) -> None:
    """Refuse a login that would complete, and then fail every turn."""
    login = login_of(provider)
    if login.needs_one_of and not any(map(env.get, login.needs_one_of)):
        raise FleetError(f"Set {login.needs_one_of[0]} in the Agent's env first. {login.advice}")


def expiry(provider: Provider, file: str) -> datetime | None:
    """Return when the login can no longer be refreshed. Refuse another provider's file."""
    login = login_of(provider)
    try:
        document = json.loads(file)
        if len(file) > LONGEST or not isinstance(document, dict) or not document:
            raise ValueError
        seconds = login.expiry(document)
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise FleetError(f"That is not the JSON of {provider.title}'s ~/{login.path}.") from None


def secrets(file: str) -> list[str]:
    found: list[str] = []

    def collect(pairs: list[tuple[str, object]]) -> None:
        found.extend(value for _, value in pairs if isinstance(value, str) and len(value) > 15)

    json.loads(file, object_pairs_hook=collect)
    return found
