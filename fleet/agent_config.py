"""What an Agent is made of, whether it is stored in the panel or written in a Genie file."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from fleet.errors import FleetError
from fleet.providers import provider_named
from fleet.settings import MB, settings
from fleet.validation import HttpUrlText, Input, Name, matching, storable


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


Text = Annotated[str, AfterValidator(_text)]
ApiKey = Annotated[str, matching(r"[ -~]{0,4096}", "An API key is one line of ASCII text")]
FileName = Annotated[str, AfterValidator(storable), AfterValidator(_file_name)]
SkillName = Annotated[
    str,
    AfterValidator(lambda name: "-".join(name.lower().split())),
    matching(r"\w[\w.-]{0,59}", "A skill's name is up to 60 letters, digits and dashes"),
]
EnvName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "Not a valid variable name")]
ImageName = Annotated[str, matching(r"([a-z0-9][A-Za-z0-9._:/@-]*)?", "Not a valid image name")]
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class AgentConfig(Input):
    name: Name
    provider: Annotated[str, AfterValidator(lambda name: provider_named(name).name)]
    api_key: ApiKey = Field("", repr=False)
    prompt: Text = ""
    env: dict[EnvName, Annotated[str, AfterValidator(_env_value)]] = Field({}, repr=False)
    model: Annotated[str, matching(r"[!-~]{0,200}", "A model's name is one word")] = ""
    model_url: HttpUrlText = ""
    approval: Annotated[Literal["ask", "unattended"], ANY_CASE] = "ask"
    image: ImageName = ""
    cpus: float = Field(2, ge=0.1, le=1024)
    memory_mb: int = Field(4096, ge=64, le=2**24)
    processes: int = Field(1024, ge=32, le=2**22)

    def secrets(self) -> list[str]:
        # A CLI's settings may identify the key by its end.
        return [self.api_key, self.api_key[-20:], *self.env.values()]


class Skill(Input):
    name: SkillName
    body: Text


class Registry(Input):
    host: Annotated[str, matching(r"[A-Za-z0-9.:-]+", "Give the registry's host, with no scheme")]
    username: Name
    password: Annotated[str, AfterValidator(storable)] = Field(min_length=1, repr=False)


def check_limits(skill_count: int, file_sizes: Sequence[int]) -> None:
    limits = settings()
    if skill_count > limits.max_skills:
        raise FleetError(f"An Agent can have at most {limits.max_skills} skills.")
    if len(file_sizes) > limits.max_files:
        raise FleetError(f"An Agent can have at most {limits.max_files} mounted files.")
    if max(file_sizes, default=0) > limits.max_file_bytes:
        raise FleetError(f"A mounted file can be at most {limits.max_file_bytes / MB:g} MB.")
    if sum(file_sizes) > limits.max_total_file_bytes:
        total = limits.max_total_file_bytes / MB
        raise FleetError(f"An Agent's mounted files can total at most {total:g} MB.")
