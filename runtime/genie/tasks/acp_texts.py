"""Put what an agent reports over the Agent Client Protocol into words for a person."""

import difflib
import json
import re
from pathlib import Path
from typing import Any

from runtime.genie.tasks.approvals import Action
from runtime.genie.tasks.records import Json

# Beside a command, these do not change what it does.
SAYS_NOTHING = ("command", "description", "timeout")


def action(call: Json, folder: Path) -> Action:
    """Describe a tool call so exactly that a person can approve it."""
    given = call.get("rawInput")
    given = given if isinstance(given, dict) else {"input": given} if given else {}
    title = str(call.get("title") or "A tool").replace(f"{folder}/", "")
    if call.get("kind") in ("edit", "delete", "move"):
        paths = tuple(Path(each["path"]) for each in (*call["edits"], *call.get("locations", [])))
        patch = "".join(_patch(each, folder) for each in call["edits"])
        return Action("edit", title, patch or _fields(given), paths)
    if call.get("kind") == "execute" and "command" in given:
        rest = {key: value for key, value in given.items() if key not in SAYS_NOTHING}
        rest = {key: value for key, value in rest.items() if value != str(folder)}
        return Action("command", title, f"{_plain(given['command'])}\n{_fields(rest)}".strip())
    if "rawInput" in call or call.get("status") != "pending":
        return Action("tool", title, _fields(given))
    # Gemini CLI gives no input. Its title is the command, and its content says where that runs.
    exactly = f"{call.get('title', '')}\n{_shown(call)}".strip()
    return Action("command" if call.get("kind") == "execute" else "tool", title, exactly)


def edits(update: Json) -> list[Json]:
    return [each for each in update.get("content") or () if each.get("type") == "diff"]


def printed(update: Json) -> str:
    return str((update.get("_meta") or {}).get("terminal_output_delta", {}).get("data", ""))


def thread_state(update: Json) -> str:
    return str((update.get("_meta") or {}).get("codex", {}).get("threadStatus", {}).get("type", ""))


def output(call: Json) -> str:
    raw = call.get("rawOutput", "")
    return str(
        call["printed"] or (raw if isinstance(raw, str) else "") or _shown(call) or _plain(raw)
    )


def content(block: Json) -> str:
    return str(block["text"]) if block.get("type") == "text" else f"[{block.get('type')}]"


def plan(entries: list[Json]) -> str:
    marks = {"completed": "x", "in_progress": ">"}
    return "\n".join(f"[{marks.get(each['status'], ' ')}] {each['content']}" for each in entries)


def question(form: Json) -> str:
    lines = [form["message"]]
    for field in _form_fields(form).values():
        if choices := _choices(field):
            lines += filter(None, [field.get("description")])
            lines += [f"- {each['const']}: {each.get('description', '')}" for each in choices]
    return "\n".join(line.removesuffix(": ") for line in lines)


def answer_fields(form: Json, answer: str) -> Json:
    """Put a person's answer into each field of the form that takes free text."""
    fields = _form_fields(form).items()
    return {key: answer for key, each in fields if each["type"] == "string" and not _choices(each)}


def _shown(call: Json) -> str:
    blocks = [each["content"] for each in call.get("content", []) if each.get("type") == "content"]
    return "\n".join(map(content, blocks))


def _form_fields(form: Json) -> dict[str, Json]:
    return dict(form.get("requestedSchema", {}).get("properties", {}))


def _choices(field: Json) -> list[Json]:
    return list(field.get("oneOf") or field.get("items", {}).get("anyOf", []))


def _patch(edit: Json, folder: Path) -> str:
    name = edit["path"].removeprefix(f"{folder}/")
    old, new = (re.findall(r".*\n|.+", edit.get(side) or "") for side in ("oldText", "newText"))
    lines = difflib.unified_diff(old, new, name, name)
    return "".join(line.removesuffix("\n") + "\n" for line in lines) or f"--- {name}\n"


def _fields(given: Json) -> str:
    return "\n".join(f"{key}: {_plain(value)}" for key, value in given.items())


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
