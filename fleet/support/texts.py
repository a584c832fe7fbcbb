"""Prompts, skills and keys, as users save them."""

import io
from pathlib import Path

from fleet.errors import FleetError
from fleet.settings import MB, settings


def decode(content: bytes, origin: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise FleetError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise FleetError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise FleetError(f"{path} is larger than {limit / MB:g} MB.")
    return content


def read_text(path: Path) -> str:
    return decode(read_bytes(path, settings().max_text_bytes), str(path))
