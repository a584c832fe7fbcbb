"""A user's own MCP servers, in the JSON that their READMEs give and that editors keep."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, model_validator

from fleet.errors import FleetError
from fleet.support.validation import (
    EnvName,
    HttpUrlText,
    Input,
    check_document,
    matching,
    plainly,
    storable,
)

Plain = Annotated[str, AfterValidator(storable)]
McpName = Annotated[
    str,
    matching(
        r"(?!docker$)[A-Za-z0-9_-]{1,40}",
        "Use up to 40 letters, digits and dashes, and not `docker`",
    ),
]
HeaderName = Annotated[str, matching(r"[A-Za-z0-9_-]+", "Not a header's name")]
HeaderValue = Annotated[str, matching(r"[ -~]*", "A header is one line of ASCII text")]

# ${NAME}, a last word $NAME, or the $$ that keeps a ${ plain.
VARIABLE = re.compile(
    r"(?P<escape>\$\$)(?=\{)|\$\{(?P<braced>[^{}]*+)\}|(?<!\S)\$(?P<bare>[A-Z_][A-Z0-9_]*+)\Z"
)
_STRING = r'("(?:\\.|[^"\\])*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])", re.DOTALL)


class McpServer(Input):
    # Other clients add keys of their own, such as `timeout` and `autoApprove`.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "sse"]
    command: Plain = ""
    args: tuple[Plain, ...] = Field((), repr=False)
    env: dict[EnvName, Plain] = Field({}, repr=False)
    cwd: Plain = ""
    url: HttpUrlText = Field("", repr=False)
    headers: dict[HeaderName, HeaderValue] = Field({}, repr=False)
    disabled: bool = False  # it is stored, and no Genie gets it

    @model_validator(mode="before")
    @classmethod
    def _in_any_dialect(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        url = entry.get("url") or entry.get("httpUrl") or entry.get("serverUrl") or ""
        remote = "sse" if str(entry.get("type")).lower() == "sse" else "http"
        return {**entry, "url": url, "type": remote if url else "stdio"}

    @model_validator(mode="after")
    def _local_or_remote(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either a command or a url")
        return self

    def secrets(self) -> list[str]:
        values = [*self.env.values(), *(each.split()[-1] for each in self.headers.values() if each)]
        typed = (VARIABLE.sub(lambda found: name_and_default(found)[1] or "", v) for v in values)
        return list(filter(None, typed))


def name_and_default(variable: re.Match[str]) -> tuple[str, str | None]:
    """Read NAME, VS Code's env:NAME, or NAME:-default."""
    name, has_default, default = (variable["braced"] or variable["bare"] or "").partition(":-")
    return name.removeprefix("env:"), default if has_default else None


def parse(text: str, origin: str = "The MCP servers") -> dict[str, McpServer]:
    try:
        document = json.loads(_as_strict_json(text))
    except json.JSONDecodeError as error:
        raise FleetError(f"{origin}, line {error.lineno}: not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise FleetError(f"{origin}: it is nested too deeply, or a number is too long.") from None
    check_document(document)
    with plainly(origin):
        return TypeAdapter(dict[McpName, McpServer]).validate_python(_listed(document, origin))


def _as_strict_json(text: str) -> str:
    """Blank out comments and trailing commas. A JSON5 parser would also swallow a wrong escape."""
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
    return text


def _listed(document: Any, origin: str) -> dict[Any, Any]:
    match document:
        case {"mcpServers": _, "servers": _}:
            raise FleetError(f"{origin}: it has both `mcpServers` and `servers`. Keep one.")
        case (
            {"mcpServers": {**listed}} | {"servers": {**listed}} | {"mcp": {"servers": {**listed}}}
        ):
            for name, entry in listed.items():
                if isinstance(entry, dict) and entry.get("envFile"):
                    raise FleetError(f"{origin}: {name} has an envFile. Put its values in `env`.")
            return listed
    raise FleetError(f'{origin}: expected {{"mcpServers": {{"NAME": {{...}}}}}}.')
