"""Checks on what users type, shared by the panel, the command line and hand runs."""

import contextlib
import ipaddress
import re
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from fleet.errors import FleetError

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_HOST_NAME = re.compile(rf"{_LABEL}(\.{_LABEL})*")


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


@contextlib.contextmanager
def plainly(where: str = "") -> Iterator[None]:
    """Report validation errors by field and cause. Values are left out: they may be secrets."""
    try:
        yield
    except ValidationError as error:
        problems = " ".join(map(_problem, error.errors()))
        refusal = FleetError(f"{where}: {problems}" if where else problems)
        # A mistyped key also makes the right one missing, and is the better clue.
        refusal.where = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")["loc"]
        raise refusal from None


def _problem(error: Any) -> str:
    field = ".".join(str(part) for part in error["loc"] if part != "[key]")
    message = "Unknown key" if error["type"] == "extra_forbidden" else error["msg"]
    message = message.removeprefix("Value error, ").rstrip(".") + "."
    return f"{field}: {message}" if field else message


def storable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("It holds a NUL or invalid character. Save it as UTF-8")
    return text


def _name(text: str) -> str:
    text = text.strip()
    if not 0 < len(text) <= 200 or re.search("[\0-\x1f\x7f]", text):
        raise ValueError("Give one line of 1 to 200 characters")
    return storable(text)


def _domain(text: str) -> str:
    try:
        domain = text.strip().lower().removesuffix(".").encode("idna").decode()
    except UnicodeError:
        domain = ""
    # Browsers refuse a wildcard certificate for a single label, such as *.localhost.
    if not _HOST_NAME.fullmatch(domain) or len(domain) > 230 or not re.search(r"\.\D", domain):
        raise ValueError(
            f"{text!r} is not a domain. Give a name such as genies.example.com, "
            "with no scheme, port or wildcard"
        )
    return domain


def _address(text: str) -> str:
    address = text.strip().lower()
    if address and not _HOST_NAME.fullmatch(address):
        try:
            return str(ipaddress.ip_address(address.strip("[]").partition("%")[0]))
        except ValueError:
            raise ValueError(f"{text!r} is neither a host name nor an IP address") from None
    return address


def _http_url(text: str) -> str:
    url = storable(text.strip())
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
        raise ValueError("Give an http:// or https:// URL")
    if parts.username or parts.password:
        raise ValueError("Leave the user name and password out of the URL")
    return url


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(advice)
        return text.strip()

    return AfterValidator(check)


ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Name = Annotated[str, AfterValidator(_name)]
Domain = Annotated[str, AfterValidator(_domain)]
Address = Annotated[str, AfterValidator(_address)]
HttpUrlText = Annotated[str, AfterValidator(_http_url)]
EnvName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "Not a valid variable name")]
Token = Annotated[str, matching(r"[ -~]{0,4096}", "A key or token is one line of ASCII text")]
