"""Edit the CLI's JSON and TOML settings, which the CLI and its user also write."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from runtime.genie import reading

Keys = Sequence[str]


def apply(home: Path, wanted: dict[str, dict[str, Any]], record: Path) -> list[str]:
    """Take back what the last deploy set, set what is wanted now, and keep the rest."""
    before = {name: keys for name, keys in (read(record) or {}).items() if isinstance(keys, list)}
    now = {name: list(_leaves(settings)) for name, settings in wanted.items()}
    # Both at first, so that a crash in between forgets nothing.
    write(record, {name: before.get(name, []) + now.get(name, []) for name in before | now})
    notices = []
    for name in before | now:
        notices += merge(home / name, wanted.get(name, {}), before.get(name, ()))
    write(record, now)
    return notices


def merge(path: Path, wanted: dict[str, Any], outdated: Iterable[Keys] = ()) -> list[str]:
    """Returns a notice if the file had to be set aside."""
    notices = []
    if (document := read(path)) is None:
        aside = path.with_name(f"{path.name}.invalid-{time.time_ns()}")
        path.rename(aside)
        notices.append(f"{path} could not be parsed. It is kept as {aside.name}.")
        document = {}
    current = list(_leaves(wanted))
    for keys in outdated:
        if list(keys) not in current:
            _remove(document, keys)
    _set(document, wanted)
    write(path, document)
    return notices


def has(path: Path, wanted: dict[str, Any]) -> bool:
    """Whether the file can be parsed and has each of these keys, with whatever value."""
    document = read(path)
    return document is not None and _has(document, wanted)


def _has(document: Any, wanted: dict[str, Any]) -> bool:
    return isinstance(document, dict) and all(
        key in document and (not isinstance(value, dict) or _has(document[key], value))
        for key, value in wanted.items()
    )


def forget(home: Path, paths: Iterable[str], keys_by_file: dict[str, list[str]]) -> None:
    """Remove the provider's secret-bearing paths and settings, and nothing else."""
    for path in (home / name for name in paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for name, keys in keys_by_file.items():
        if current := read(home / name):
            write(home / name, {key: value for key, value in current.items() if key not in keys})


def read(path: Path) -> dict[str, Any] | None:
    """Parse a settings file. Return None if it cannot be parsed."""
    try:
        text = reading.read_text(path)
        document = _toml().parse(text) if path.suffix == ".toml" else json.loads(text)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def write(path: Path, document: dict[str, Any]) -> None:
    text = _toml().dumps(document) if path.suffix == ".toml" else json.dumps(document, indent=2)
    path = path.resolve()  # a dotfiles checkout may be linked here
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.genie-draft")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    draft.write_text(text)
    draft.replace(path)


def _toml() -> Any:
    import tomlkit  # keeps the user's comments; imported late, since few CLIs need it

    return tomlkit


def _leaves(settings: dict[str, Any]) -> Iterator[list[str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ([key, *keys] for keys in _leaves(value))
        else:
            yield [key]


def _remove(document: Any, keys: Keys) -> None:
    if isinstance(document, dict) and keys[0] in document:
        if keys[1:]:
            _remove(document[keys[0]], keys[1:])
        if not keys[1:] or document[keys[0]] == {}:
            del document[keys[0]]


def _set(document: dict[str, Any], wanted: dict[str, Any]) -> None:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(document.get(key), dict):
            _set(document[key], value)
        else:
            document[key] = value
