"""The options of `agent` and `marquee` that follow from the declared settings."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from fleet.support import texts
from fleet.support.declarations import Setting, show
from geniectl import options

_METAVARS = {"text": "TEXT", "number": "NUMBER", "list": "A,B,…"}


def of(declared: Iterable[Setting]) -> Callable[[options.F], options.F]:
    """Add an option for each setting. Values stay text, so that the action validates them."""
    return options.several(*map(_option, declared))


def values(declared: Iterable[Setting], typed: dict[str, Any]) -> dict[str, Any]:
    """Pick the settings that were given, and read those that come from a file or from stdin."""
    found: dict[str, Any] = {}
    for each in declared:
        value = typed.get(each.name)
        if isinstance(value, Path):
            found[each.name] = texts.read_text(value)
        elif each.pasted:
            found[each.name] = options.secret_from_stdin(each.label) if value else None
        else:
            found[each.name] = value
    return options.given(**found)


def flag(setting: Setting) -> str:
    """Name a setting's option. A secret is never an argument, which others could read."""
    if setting.pasted:
        return f"{setting.option}-stdin"
    if setting.secret or setting.lines:
        return f"{setting.option}-file"
    if setting.kind == "flag":
        return f"{setting.option}/--no-{setting.option.removeprefix('--')}"
    return setting.option


def _option(setting: Setting) -> Callable[[options.F], options.F]:
    how: dict[str, Any] = {"help": setting.help, "default": None}
    if setting.pasted:
        how |= {"is_flag": True, "help": f"{setting.help} It is read from standard input."}
    elif setting.secret or setting.lines:
        how["type"] = options.FILE
    elif setting.kind != "flag":
        how["metavar"] = "|".join(filter(None, setting.choices)) or _METAVARS[setting.kind]
    if shown := show(setting.default):
        how["help"] += f" By default: {shown}."
    return click.option(flag(setting), setting.name, **how)
