"""The types of an Agent's settings, each with its check."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from fleet.marquees import ssh
from fleet.settings import MB, settings
from fleet.support.validation import ANY_CASE, matching, storable


def _text(text: str) -> str:
    if len(storable(text).encode()) > settings().max_text_bytes:
        raise ValueError(f"It is larger than {settings().max_text_bytes / MB:g} MB")
    # Browsers send every line end of a text area as CRLF.
    return text.replace("\r\n", "\n")


def _env_value(text: str) -> str:
    if len(storable(text).encode()) > 100_000:
        raise ValueError("It is longer than the 100,000 bytes that a variable can hold")
    return text


def _file_name(name: str) -> str:
    if name in ("", ".", "..") or re.search("[/\0-\x1f]", name) or len(name.encode()) > 255:
        raise ValueError(f"{name!r} is not a plain file name of at most 255 bytes")
    return name


def _host_key(text: str) -> str:
    """Take the key alone, or a line of known_hosts or of ssh-keyscan."""
    key = re.sub(r"^(?!ssh-|ecdsa-)\S+\s+", "", text.strip())
    return key and ssh.host_key(key)


Text = Annotated[str, AfterValidator(_text)]
EnvValue = Annotated[str, AfterValidator(_env_value)]
HostKey = Annotated[str, AfterValidator(_host_key)]
FileName = Annotated[str, AfterValidator(storable), AfterValidator(_file_name)]
ImageName = Annotated[str, matching(r"([a-z0-9][A-Za-z0-9._:/@-]*)?", "Not a valid image name")]
Line = Annotated[str, AfterValidator(storable), matching(r"[^\0-\x1f]{0,200}", "Give one line")]

Repository = Annotated[
    str,
    matching(
        r"([1-9][0-9]*:)?(\*|([A-Za-z0-9-]+/)?[A-Za-z0-9._-]+)",
        "Write OWNER/NAME, or * for all. With several installations, put ID: before it",
    ),
]
BranchName = Annotated[
    str,
    matching(r"((?![-/])(?!.*\.\.)[^\0- \x7f~^:?*\[\\]{1,200})?", "That is no branch's name"),
]
Directory = Annotated[
    Line, matching(r"(?![/~])(?!(.*/)?\.\.(/|$)).*", "Give a path inside it, such as web/app")
]
Package = Annotated[
    str,
    ANY_CASE,
    matching(
        r"[a-z0-9][a-z0-9+.-]{0,100}[a-z0-9+](=[a-z0-9][a-z0-9.+:~-]{0,100})?",
        "Give the names of Debian packages, with commas or spaces between them",
    ),
]
Installation = Annotated[PositiveInt, Field(lt=2**63)]
