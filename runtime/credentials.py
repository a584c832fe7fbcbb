"""The CLI's credential files. A token that it has refreshed is never replaced by an older one."""

import json
from typing import Any

from runtime import cli_settings
from runtime.config import HOME, RECORDS, Config

RECORD = RECORDS / "credentials.json"


def prepare(config: Config) -> None:
    wanted = config.credentials
    before = cli_settings.read(RECORD) or {}
    is_new = before.get("id") != wanted["id"]
    if before and is_new:
        # By the old record, since the provider may have changed too.
        cli_settings.forget(HOME, before["secretPaths"], before["secretSettings"])
    if wanted["login"] and is_new:
        cli_settings.write(HOME / wanted["loginPath"], json.loads(wanted["login"]))
    cli_settings.write(
        RECORD, {key: wanted[key] for key in ("id", "secretPaths", "secretSettings")}
    )


def held(config: Config) -> dict[str, Any]:
    """For the control plane to copy back."""
    try:
        file = (
            (HOME / config.credentials["loginPath"]).read_text()
            if config.credentials["login"]
            else None
        )
    except FileNotFoundError:
        file = None
    return {"id": config.credentials["id"], "file": file}
