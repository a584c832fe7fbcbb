"""A user's own MCP servers, in the `mcpServers` JSON that their READMEs give."""

import json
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
        return [
            *self.env.values(),
            *(value.split()[-1] for value in self.headers.values() if value),
        ]


def parse(text: str, origin: str = "The MCP servers") -> dict[str, McpServer]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise FleetError(f"{origin}, line {error.lineno}: not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise FleetError(f"{origin}: it is nested too deeply, or a number is too long.") from None
    check_document(document)
    listed = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise FleetError(f'{origin}: expected {{"mcpServers": {{"NAME": {{...}}}}}}.')
    with plainly(origin):
        return TypeAdapter(dict[McpName, McpServer]).validate_python(listed)
