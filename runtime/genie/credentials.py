"""The CLI's credential files. A token that it has refreshed is never replaced by an older one."""

import json
import re
from typing import Any

from runtime.genie import cli_settings, reading
from runtime.genie.config import HOME, RECORDS, Config

RECORD = RECORDS / "credentials.json"


def prepare(config: Config) -> None:
    wanted = config.credentials
    before = cli_settings.read(RECORD) or {}
    if before.get("id") == wanted["id"]:
        return
    # The record names an earlier provider's files. The Genie can delete it, so it is not enough.
    for known in (before, wanted):
        cli_settings.forget(HOME, known.get("secretPaths", ()), known.get("secretSettings", {}))
    if wanted["login"]:
        cli_settings.write(HOME / wanted["loginPath"], json.loads(wanted["login"]))
    cli_settings.write(
        RECORD, {key: wanted[key] for key in ("id", "secretPaths", "secretSettings")}
    )


def held(config: Config) -> dict[str, Any]:
    """Return the login that the CLI holds now, for the control plane to copy back."""
    try:
        file = (
            reading.read_text(HOME / config.credentials["loginPath"])
            if config.credentials["login"]
            else None
        )
    except (OSError, ValueError):
        file = None
    return {"id": config.credentials["id"], "file": file}


def held_secrets(config: Config) -> list[str]:
    """List what may be a token in that login, which the CLI refreshes by itself."""
    return re.findall(r':\s*"([^"]{16,})"', held(config)["file"] or "")
