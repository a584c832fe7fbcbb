"""What the scripted model does when it is told to: the orders, and each CLI's tool for them."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

# An order ends with its line. Several are carried out one after another.
ORDER = re.compile(
    r"""call\ the\ tool\ (?P<tool>\w+)\ of\ (?P<server>\w+)(\ with\ (?P<arguments>\{.*\}))?
      | run\ the\ command:\ (?P<command>.+)
      | write\ the\ file\ (?P<path>.+?):\ (?P<content>.*)
      | ask\ the\ question:\ (?P<question>.+)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any] | str  # text is JavaScript, from which Codex calls its tools


def call_for(order: re.Match[str], offered: Collection[str], is_sandboxed: bool) -> Call:
    """Choose the tool that carries the order out. `offered` holds the names of the CLI's tools."""
    if order["command"]:
        return _run(order["command"], offered, is_sandboxed)
    if order["path"]:
        return _write(order["path"], order["content"].replace("\\n", "\n") + "\n", offered)
    if order["question"]:
        options = [{"label": label, "description": label} for label in ("Yes", "No")]
        question = {"question": order["question"], "header": "Question", "options": options}
        return Call("AskUserQuestion", {"questions": [question | {"multiSelect": False}]})
    server, tool = order["server"], order["tool"]
    named = (name for name in offered if re.fullmatch(rf"\w*{server}_+{tool}", name))
    name = next(named, f"mcp__{server}__{tool}")
    arguments = json.loads(order["arguments"] or "{}")
    return _from_javascript(name, arguments) if "exec" in offered else Call(name, arguments)


def _run(command: str, offered: Collection[str], is_sandboxed: bool) -> Call:
    if "exec" in offered:
        # Its sandbox cannot start in a Genie, so a model has to ask to leave it.
        leaving = {"sandbox_permissions": "require_escalated", "justification": "I was told to."}
        return _from_javascript(
            "exec_command", {"cmd": command, **(leaving if is_sandboxed else {})}
        )
    name = next((each for each in ("Bash", "bash") if each in offered), "run_shell_command")
    return Call(name, {"command": command, "description": "Do as told"})


def _write(path: str, content: str, offered: Collection[str]) -> Call:
    if "exec" in offered:
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
        return _from_javascript("apply_patch", patch)
    if "write" in offered:
        return Call("write", {"filePath": path, "content": content})
    name = "Write" if "Write" in offered else "write_file"
    return Call(name, {"file_path": path, "content": content})


def _from_javascript(tool: str, argument: Any) -> Call:
    # Or it reports back after a few seconds, while the call still waits for its approval.
    patience = '// @exec: {"yield_time_ms": 300000}'
    return Call(
        "exec", f"{patience}\ntext(JSON.stringify(await tools.{tool}({json.dumps(argument)})))"
    )
