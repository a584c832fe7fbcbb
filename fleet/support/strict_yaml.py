"""YAML as people type it: every scalar stays text, and a mistake is named with its line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from fleet.errors import FleetError
from fleet.support.validation import TOO_DEEP

FENCED = "It is inside a Markdown code fence. Remove the lines that begin with {}."
# Also after one word, as in "Bearer {{ token }}".
TEMPLATE = re.compile(r"(\w+ )?\{\{-?\s*[A-Za-z_].*\}\}", re.DOTALL)
NO_TEMPLATES = "This file is not a template, so no variable is filled in"


class _Loader(yaml.CBaseLoader):
    """Leaves 1.10, no and 0755 as they are typed, and follows `<<` merges."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _at(key, f"A value cannot begin with {{{{. {NO_TEMPLATES}")
            if key.value == "<<" and not key.style:
                merged = self._to_merge(value) | merged
            elif key.value in own:
                raise _at(key, f"Two keys are named {key.value!r}")
            else:
                own[key.value] = self.construct_object(value, deep=True)
        return merged | own

    def _to_merge(self, node: yaml.Node) -> dict[str, Any]:
        """Read the mapping, or the list of them, after a `<<`. The first in a list wins."""
        merged: dict[str, Any] = {}
        for each in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(each, yaml.MappingNode):
                raise _at(each, "`<<` takes a mapping, or a list of mappings")
            merged = self.construct_object(each, deep=True) | merged
        return merged

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag == "!vault":
            raise _at(node, "Inline !vault values are not read. Encrypt the whole file instead")
        return super().construct_object(node, deep)


def _at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def load(text: str, path: Path) -> Any:
    if fence := re.match(r"(\s*)(```|~~~)", text):
        line = fence[1].count("\n") + 1
        raise FleetError(f"{path}, line {line}: {FENCED.format(fence[2])}")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FleetError(f"{path}, line {line}: {error.problem}.{_unseen(text, line)}") from None
    except RecursionError:
        raise FleetError(f"{path}: {TOO_DEEP}") from None
    except yaml.YAMLError:
        raise FleetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def load_mapping(text: str, path: Path, typical_keys: str) -> dict[str, Any]:
    document = load(text, path)
    if not isinstance(document, dict):
        raise FleetError(f"{path} should hold keys such as {typical_keys}.")
    return document


def refuse_templates(value: Any, path: Path, variable: str, key: str = "") -> None:
    """Refuse a value that is `{{ name }}`, which its writer expects Ansible to fill in."""
    if isinstance(value, str) and TEMPLATE.fullmatch(value.strip()):
        raise FleetError(
            f"{path}: {key} is a {{{{ variable }}}}. {NO_TEMPLATES}. "
            f"Give that key in the variable {variable} instead."
        )
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            refuse_templates(inner, path, variable, f"{key}.{name}".lstrip("."))


def _unseen(text: str, line: int) -> str:
    """Name a tab, fence or no-break space near the line. The parser may be one line late."""
    for number, each in list(enumerate(text.split("\n"), 1))[max(line - 2, 0) : line]:
        if each.lstrip(" ").startswith("\t"):
            return f" Line {number} is indented with a tab: use spaces."
        if each.startswith("```"):
            return " " + FENCED.format("```")
        if "\xa0" in each:
            return f" Line {number} has a no-break space: use a plain one."
    return ""


def line_of(text: str, keys: Sequence[str | int]) -> int:
    """Find the line of the deepest of these keys that the text has."""
    node, line = yaml.compose(text, _Loader), 0
    for wanted in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if (found := next((pair for pair in pairs if pair[0].value == wanted), None)) is None:
            break
        node, line = found[1], found[0].start_mark.line
    return line + 1
