"""Fill the Agent's variables into an MCP server's headers, env and arguments."""

import re
from collections.abc import Mapping
from posixpath import basename

from fleet.agents.mcp_config import VARIABLE, McpServer, name_and_default
from fleet.errors import Problem, Where

SHELLS = ("sh", "bash", "dash", "zsh")
UNKNOWN = (
    "It uses {}, which is none of the Agent's variables. Add that variable, or write the value "
    "out. For a plain ${{, write $${{."
)
NOT_HERE = "Variables are filled into headers, env and args only. Write this one out."
NO_HEADER = "With its variable filled in, it is not one line of ASCII text."


def fill(server: McpServer, env: Mapping[str, str]) -> tuple[McpServer, list[Problem]]:
    """Return the filled-in server, and what is wrong with it. Such a part stays as it was typed."""
    problems = []

    def filled(text: str, where: Where, left_alone: Mapping[str, str] = {}) -> str:
        def value(found: re.Match[str]) -> str:
            if found["escape"]:
                return "$"
            name, default = name_and_default(found)
            if name in left_alone:
                return found[0]
            if name not in env and default is None:
                problems.append(Problem(where, UNKNOWN.format(_shown(found))))
                return found[0]
            return env.get(name) or default or ""

        return VARIABLE.sub(value, text)

    headers = {key: filled(text, ("headers", key)) for key, text in server.headers.items()}
    for key in [key for key, text in headers.items() if not re.fullmatch("[ -~]*", text)]:
        problems.append(Problem(("headers", key), NO_HEADER))
        headers[key] = server.headers[key]
    own_env = {key: filled(text, ("env", key)) for key, text in server.env.items()}
    # A shell gets the variables itself, and would run a value that was put into its script.
    args = server.args
    if basename(server.command) not in SHELLS:
        # A server such as mcp-remote expands those of its own env.
        args = tuple(filled(text, ("args", n), own_env) for n, text in enumerate(args))
    # The CLI's settings hold the URL, and must hold no secret.
    problems += [
        Problem((key,), NOT_HERE)
        for key in ("url", "command", "cwd")
        if "${" in getattr(server, key)
    ]
    return server.model_copy(update={"headers": headers, "env": own_env, "args": args}), problems


def _shown(found: re.Match[str]) -> str:
    """Quote only what is clearly a name. Anything else may be a part of a password."""
    is_a_name = re.fullmatch(r"\$\{(\w+:)?[\w-]{1,60}\}", found[0])
    return found[0] if is_a_name else "a name after a $"
