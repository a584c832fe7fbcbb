"""Write docs/settings.md and docs/fleet.schema.json from the declarations in the code."""

import inspect
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from fleet.agents import config as agent_config
from fleet.fleet_file import schema
from fleet.marquees import config as marquee_config
from fleet.routines import config as routine_config
from fleet.settings import Settings
from fleet.support.declarations import Setting, show
from geniectl import setting_options

DOCS = Path(__file__).resolve().parent.parent / "docs"
# The options that add single entries.
BY_ENTRY = {
    "env": "--env",
    "mcp_servers": "--mcp-file",
    "registries": "marquee login",
    "marquee": "--on",
}
PAGE = """\
# Settings

`make reference` writes this page from the code, so do not edit it by hand.

## Agents

Each setting is a field on the Agent's page, an option of `geniectl agent add` and `agent set`,
and a key in [`fleet.yml`](configuration.md) and in a [Genie file](hand-runs.md). A change
redeploys the Agent's running Genies, unless the table says otherwise.

{agents}

## Marquees

Each setting is a field on the Marquee's page, an option of `geniectl marquee add` and
`marquee set`, and a key in `fleet.yml`. Only admins can change them.

{marquees}

## Routines

Each setting is a field on the [routine's](routines.md) page, an option of `geniectl routine add`
and `routine set`, and a key in `fleet.yml`.

{routines}

## The control plane

These are environment variables. Times are in seconds and sizes in bytes, unless the name says
otherwise. A list has commas between its entries.

{environment}
"""


def pages() -> dict[Path, str]:
    text = PAGE.format(
        agents=_table(_declared(agent_config.SETTINGS, from_vault=True)),
        marquees=_table(_declared(marquee_config.SETTINGS, from_vault=False)),
        routines=_table(_declared(routine_config.SETTINGS, from_vault=False)),
        environment=_table(_environment()),
    )
    return {
        DOCS / "settings.md": text,
        DOCS / "fleet.schema.json": json.dumps(schema.document(), indent=1) + "\n",
    }


def _declared(declared: Mapping[str, Setting], from_vault: bool) -> Iterator[list[str]]:
    yield ["Key", "Option", "Default", "Meaning"]
    for name, each in sorted(declared.items(), key=lambda pair: pair[1].section):
        option = BY_ENTRY.get(name) or setting_options.flag(each)
        if from_vault and each.secret and not (each.pasted or each.by_entry):
            option = f"--link {name}=ENTRY"
        meaning = [f"{each.label}.", each.help.replace("<", "&lt;").replace("*", "\\*")]
        if each.kind == "text" and each.choices:
            meaning.append(f"One of {', '.join(map(_code, filter(None, each.choices)))}.")
        if each.secret:
            meaning.append("It is stored encrypted.")
        if each.only_with and each.only_with[0] == "trigger":
            meaning.append(f"For the trigger {' or '.join(map(_code, each.only_with[1]))}.")
        if not each.redeploys:
            meaning.append("A change redeploys nothing.")
        default = "required" if each.required else _code(show(each.default))
        yield [_code(name), _code(option), default, " ".join(meaning)]


def _environment() -> Iterator[list[str]]:
    """Make a row of each comment in the Settings class, with the fields that stand under it."""
    yield ["Variable and default", "Meaning"]
    source = inspect.getsource(Settings).partition("    @")[0]
    for comment, lines in re.findall(r"((?:    # .*\n)+)((?:    [^#].*\n)+)", source):
        variables = []
        for name in re.findall(r"^    (\w+):", lines, re.MULTILINE):
            field = Settings.model_fields[name]
            default = "" if field.default_factory else show(field.default)
            variable = field.validation_alias or f"GENIE_{name.upper()}"
            variables.append(_code(f"{variable}={default}".removesuffix("=")))
        yield ["<br>".join(variables), " ".join(comment.replace("    # ", "").split())]


def _code(text: str) -> str:
    return f"`{text}`" if text else ""


def _table(rows: Iterator[list[str]]) -> str:
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content)
