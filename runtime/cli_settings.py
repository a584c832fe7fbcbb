"""Edit the CLI's JSON settings, which the CLI and its user also write."""

import json
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def merge(path: Path, wanted: dict[str, Any]) -> list[str]:
    """Returns a notice if the file had to be set aside."""
    notices = []
    current = _read(path)
    if current is None:
        aside = path.with_name(f"{path.name}.invalid-{time.time_ns()}")
        path.rename(aside)
        notices.append(f"{path} was not a JSON object. It is kept as {aside.name}.")
    _write(path, _merged(current or {}, wanted))
    return notices


def forget(home: Path, paths: Iterable[str], keys_by_file: dict[str, list[str]]) -> None:
    """Remove the provider's secret-bearing paths and settings, and nothing else."""
    for path in (home / name for name in paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for name, keys in keys_by_file.items():
        if current := _read(home / name):
            _write(home / name, {key: value for key, value in current.items() if key not in keys})


def _read(path: Path) -> dict[str, Any] | None:
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _write(path: Path, document: dict[str, Any]) -> None:
    path = path.resolve()  # a dotfiles checkout may be linked here
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.genie-draft")
    draft.touch(0o600)
    draft.write_text(json.dumps(document, indent=2))
    draft.replace(path)


def _merged(current: Any, wanted: Any) -> Any:
    if isinstance(current, dict) and isinstance(wanted, dict):
        return current | {key: _merged(current.get(key), value) for key, value in wanted.items()}
    return wanted
