"""Where the CLI starts.

A CLI files its conversations under that folder. So only a Genie that had a repository at its first
start moves into the checkout by itself, and it then stays there.
"""

import os
import re
from pathlib import Path

from runtime.genie import cli_settings, config
from runtime.genie.config import Config


def note_first_start(settings: Config) -> None:
    """Call this before anything else is recorded, since a record shows an earlier start."""
    is_new = not any(config.RECORDS.glob("*.json"))
    if is_new and settings.git["url"]:
        cli_settings.write(_record(), {"checkout": ""})


def note_clone(name: str) -> None:
    if cli_settings.read(_record()) == {"checkout": ""}:
        cli_settings.write(_record(), {"checkout": name})


def name_of(url: str) -> str:
    """Return the folder that Git would clone this into."""
    return re.split("[/:]", url.rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")


def checkout(settings: Config) -> Path:
    """Return the checkout that the CLI works in, or else the workspace."""
    if settings.directory:
        name = name_of(settings.git["url"])
    else:
        name = str((cli_settings.read(_record()) or {}).get("checkout", ""))
    return config.WORKSPACE / name


def current(settings: Config) -> Path:
    """Return the CLI's folder or, if that cannot be entered, the nearest one that can."""
    wanted = _wanted(settings)
    return next(each for each in (wanted, *wanted.parents) if _can_enter(each))


def problems(settings: Config) -> list[str]:
    wanted, used = _wanted(settings), current(settings)
    return (
        [] if wanted == used else [f"{wanted} is missing or closed, so the CLI starts in {used}."]
    )


def _wanted(settings: Config) -> Path:
    return checkout(settings) / settings.directory


def _can_enter(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)  # noqa: PTH112


def _record() -> Path:
    return config.RECORDS / "directory.json"
