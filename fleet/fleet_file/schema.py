"""The JSON Schema of fleet.yml, for editors. It follows from the declared settings."""

from typing import Any

from pydantic import BaseModel

from fleet.access.policy import ROLES
from fleet.agents.config import AgentConfig
from fleet.marquees.config import MarqueeConfig
from fleet.routines.config import RoutineConfig
from fleet.support.declarations import Setting, settings_of

Schema = dict[str, Any]
TEXT: Schema = {"type": "string"}
SCALAR: Schema = {"type": ["string", "number", "boolean"]}  # all of them are read as text
EMPTY: Schema = {"enum": ["", None]}
REFERENCE: Schema = {"$ref": "#/$defs/reference"}


def document() -> Schema:
    stored = {"stored": {"const": True}}
    skill = _only({"path": TEXT, "body": TEXT, "enabled": {"type": "boolean"}, **stored})
    file = _only({"path": TEXT, "url": _either(TEXT, REFERENCE), **stored})
    names = _either(TEXT, {"type": "array", "items": TEXT}, EMPTY)
    agent = {
        "env": _named(_either(SCALAR, REFERENCE, EMPTY)),
        "mcp_servers": _named({"type": "object"}),
        "skills": _named(skill) | {"description": "Each is a path, or the text of its SKILL.md."},
        "files": _named(file) | {"description": "Each is mounted read-only in the workspace."},
        "owner": TEXT | {"description": "The user who owns it."},
        "teammates": names | {"description": "The users who may use it too."},
        "run_on": names | {"description": "The Marquees that it runs on."},
    }
    login = _only({"username": _either(SCALAR, REFERENCE), "password": REFERENCE})
    user: dict[str, Schema] = {
        "role": {"enum": list(ROLES)},
        "password": REFERENCE | {"description": "Their first one. It replaces none."},
        "subject": SCALAR | {"description": "Their `sub` at the OpenID provider."},
    }
    routine = {"owner": TEXT | {"description": "The user whom it acts as."}}
    sections = {
        "users": _named(_either(_only(user), EMPTY)),
        "marquees": _named(_entry(MarqueeConfig, {"registries": _named(login)})),
        "agents": _named(_entry(AgentConfig, agent)),
        "routines": _named(_entry(RoutineConfig, routine)),
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "fleet.yml",
        **_only(sections),
        "patternProperties": {"^x-": {"description": "Ignored. It can hold anchors."}},
        "$defs": {"reference": _only({"vault": TEXT, **stored}) | {"maxProperties": 1}},
    }


def _entry(model: type[BaseModel], parts: dict[str, Schema]) -> Schema:
    """Describe one Agent, Marquee or routine. `parts` has what is not a single value."""
    typed, keys = model.model_json_schema()["properties"], dict(parts)
    for name, each in settings_of(model).items():
        if name == "name":
            continue  # it is the entry's key
        about = {"title": each.label, "description": each.help}
        keys[name] = about | (parts[name] if each.by_entry else _value(each, typed[name]))
        if each.lines and not each.secret:
            keys[f"{name}_file"] = TEXT | {"description": f"A file that holds `{name}`."}
    return _either(_only(keys), EMPTY)


def _value(setting: Setting, typed: Schema) -> Schema:
    if setting.secret:
        return _either(REFERENCE, EMPTY)
    value = {key: typed[key] for key in typed if key not in ("title", "description", "default")}
    if setting.kind == "list":
        return _either(value, SCALAR, EMPTY)
    if setting.kind == "text" and setting.choices:
        return {"enum": list(setting.choices)}
    if setting.kind == "text":
        return _either(SCALAR, REFERENCE, EMPTY)
    return value


def _only(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _named(entry: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": entry}


def _either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}
