"""Declare a setting once.

The form's field, the command's option, the key in fleet.yml, its JSON Schema and the manual's
reference all follow from the declaration.
"""

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import BaseModel, Field

from fleet.access.policy import Right

Kind = Literal["text", "number", "flag", "list", "mapping"]


@dataclass(frozen=True, eq=False)
class Setting:
    label: str
    help: str
    # The heading that it stands under in a form.
    section: str = ""
    # It is encrypted at rest and never shown. fleet.yml names a vault entry for it.
    secret: bool = False
    # A secret that an Agent's form and command also take directly, and not only from the vault.
    pasted: bool = False
    # The height of its text area. The command line then reads it from a file.
    lines: int = 0
    # Each value that a form offers, and its label.
    choices: Mapping[Any, str] = field(default_factory=dict)
    # Another setting, and the values of it for which a form shows this one.
    only_with: tuple[str, tuple[str, ...]] | None = None
    # Whether a change of an Agent has to reach its running Genies.
    redeploys: bool = True
    # The right that a change takes beside the right to edit, and for which old and new value.
    takes: tuple[Right, Callable[[Any, Any], bool]] | None = None
    # It has controls and options of its own, which add and remove single entries.
    by_entry: bool = False

    # These come from the field that it is declared on.
    name: str = ""
    kind: Kind = "text"
    default: Any = None
    required: bool = False

    def shown(self, value: Any) -> str | None:
        """Write a value of it for a page. A secret gives None."""
        return None if self.secret else show(value)

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")


def show(value: Any) -> str:
    """Write a setting's value as a person would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def setting(default: Any, label: str, help_text: str, **traits: Any) -> Any:
    """Declare a model's field as a setting. A default of `...` makes it required."""
    declared = Setting(label, help_text, **traits)
    info = Field(default, title=label, description=help_text, repr=not declared.secret)
    info.metadata.append(declared)
    return info


def settings_of(model: type[BaseModel]) -> dict[str, Setting]:
    """Collect a model's settings by name, in the order of their declaration."""
    return {
        name: replace(
            declared,
            name=name,
            kind=_kind(info.annotation),
            default=None if info.is_required() else info.default,
            required=info.is_required(),
        )
        for name, info in model.model_fields.items()
        for declared in info.metadata
        if isinstance(declared, Setting)
    }


def _kind(annotation: Any) -> Kind:
    kinds: dict[Any, Kind] = {bool: "flag", int: "number", float: "number"}
    kinds |= {tuple: "list", dict: "mapping"}
    return kinds.get(typing.get_origin(annotation) or annotation, "text")
