"""Lists, for people and for scripts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click


def listing(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    lines = [[column.upper() for column in columns]]
    lines += [[" ".join(str(row[column]).split()) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def note(text: str) -> None:
    click.echo(text, err=True)
