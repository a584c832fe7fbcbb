"""Checks on what users type, shared by the panel, the command line and hand runs."""

import contextlib
import ipaddress
import re
from collections.abc import Iterator
from typing import Annotated, Any
from unicodedata import normalize
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from fleet.errors import FleetError, Problem, Where

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_HOST_NAME = re.compile(rf"{_LABEL}(\.{_LABEL})*")
_SURROGATE = re.compile("[\ud800-\udfff]")
MOST_LEVELS = 50
TOO_DEEP = "It is nested too deeply."
# What to do, in place of pydantic's own words.
_ADVICE = {
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "Give a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "Give a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "Give true or false"),
    **dict.fromkeys(("uuid_parsing", "uuid_type"), "Give an id, which is a UUID"),
    **dict.fromkeys(("list_type", "tuple_type"), "Give a list"),
    **dict.fromkeys(("dict_type", "model_type"), "Give keys with values"),
    **dict.fromkeys(("literal_error", "enum"), "Choose {expected}"),
    **dict.fromkeys(("missing", "string_too_short"), "Fill this in"),
    "extra_forbidden": "Unknown key",
    "greater_than": "Give more than {gt:,.15g}",
    "greater_than_equal": "Give at least {ge:,.15g}",
    "int_parsing_size": "Give a smaller number",
    "less_than": "Give less than {lt:,}",
    "less_than_equal": "Give at most {le:,.15g}",
    "string_too_long": "Give at most {max_length:,} characters",
    "string_type": "Give a text",
    "too_long": "Give at most {max_length:,} entries",
    "too_short": "Give at least {min_length}",
}


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


@contextlib.contextmanager
def plainly(where: str = "") -> Iterator[None]:
    """Report validation errors by field and cause. Values are left out: they may be secrets."""
    try:
        yield
    except ValidationError as error:
        # A mistyped key also makes the right one missing, and is the better clue.
        found = sorted(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        problems = [_problem(each) for each in found]
        said = " ".join(map(with_its_key, problems))
        raise FleetError(f"{where}: {said}" if where else said, problems=problems) from None


def _problem(error: Any) -> Problem:
    context = error.get("ctx", {})
    message = _ADVICE[error["type"]].format(**context) if error["type"] in _ADVICE else error["msg"]
    inner = context["error"].where if isinstance(context.get("error"), FleetError) else ()
    where = tuple(part for part in (*error["loc"], *inner) if part != "[key]")
    return Problem(where, message.removeprefix("Value error, ").rstrip(".") + ".")


def with_its_key(problem: Problem) -> str:
    key = ".".join(map(str, problem.where))
    return f"{key}: {problem.message}" if key else problem.message


def check_document(value: Any, where: Where = ()) -> None:
    """Refuse JSON that is nested too deeply, or has text that UTF-8 cannot hold."""
    if len(where) > MOST_LEVELS:
        raise FleetError(TOO_DEEP)
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        problem = Problem(where, "It holds an invalid character. Save it as UTF-8.")
        raise FleetError(with_its_key(problem), problems=[problem])
    if isinstance(value, dict):
        for key, inner in value.items():
            check_document(key, where)
            check_document(inner, (*where, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            check_document(inner, (*where, index))


def confirms(typed: str, name: str) -> bool:
    """Whether the name was typed out. A page shows neither runs of spaces nor how é is composed."""
    return normalize("NFC", typed).split() == normalize("NFC", name).split()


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
    domain = host_name(text)
    # Browsers refuse a wildcard certificate for a single label, such as *.localhost.
    if len(domain) > 230 or not re.search(r"\.\D", domain):
        raise ValueError(
            f"{text!r} is not a domain. Give a name such as genies.example.com, "
            "with no scheme, port or wildcard"
        )
    return domain


def host_name(text: str) -> str:
    """Return the name as DNS has it, or nothing if the text is no name. An address is none."""
    try:
        name = text.strip().lower().removesuffix(".").encode("idna").decode()
    except UnicodeError:
        return ""
    is_a_name = _HOST_NAME.fullmatch(name) and not re.fullmatch(r"(.*\.)?(\d+|0x\w+)", name)
    return name if is_a_name and len(name) <= 253 else ""


def _address(text: str) -> str:
    address = text.strip().lower()
    if address and not _HOST_NAME.fullmatch(address):
        try:
            return str(ipaddress.ip_address(address.strip("[]").partition("%")[0]))
        except ValueError:
            raise ValueError(f"{text!r} is neither a host name nor an IP address") from None
    return address


def http_url(text: str) -> str:
    url = storable(text.strip())
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if url and not is_url:
        raise ValueError("Give an http:// or https:// URL, such as https://example.com/path")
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
HttpUrlText = Annotated[str, AfterValidator(http_url)]
EnvName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "Not a valid variable name")]
Token = Annotated[str, matching(r"[ -~]{0,4096}", "A key or token is one line of ASCII text")]
