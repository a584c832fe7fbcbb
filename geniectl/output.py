"""Results, for people and for scripts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from fleet.access.redaction import Redactor

JSON_FLAG = "geniectl.json"


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(JSON_FLAG))


def result(value: Any, text: str = "") -> None:
    if wants_json():
        click.echo(json.dumps(value, indent=2))
    elif text:
        click.echo(text)


def listing(rows: Sequence[Mapping[str, Any]], *columns: str) -> None:
    lines = [[column.upper() for column in columns]]
    lines += [[_cell(row[column]) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    result(rows, "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def note(text: str) -> None:
    if text:
        click.echo(text, err=True)


def _cell(value: Any) -> str:
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return " ".join(Redactor().clean(text).split())
