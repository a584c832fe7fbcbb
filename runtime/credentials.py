"""The CLI's credential files. A token that it has refreshed is never replaced by an older one."""

import json
from typing import Any

from runtime import cli_settings
from runtime.config import HOME, RECORDS, Config

RECORD = RECORDS / "credentials.json"


def forget() -> None:
    """By the record of the last start, since the Agent's provider may have changed since."""
    if before := cli_settings.read(RECORD):
        cli_settings.forget(HOME, before["secretPaths"], before["secretSettings"])
        RECORD.unlink()


def prepare(config: Config) -> None:
    wanted = config.credentials
    if (cli_settings.read(RECORD) or {}).get("id") == wanted["id"]:
        return
    forget()
    if wanted["login"]:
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
