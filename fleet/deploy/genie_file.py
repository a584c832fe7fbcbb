"""The Genie file: all that a playbook knows about one Genie, from a job or from a person.

It is read here and never by Ansible, so its text is never templated and its secrets are in no
task argument or event.
"""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit
from uuid import UUID

import yaml
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from fleet.agents import limits, login_files, skills
from fleet.agents.config import SETTINGS, AgentConfig, Registry
from fleet.agents.fields import FileName
from fleet.agents.providers import PROVIDERS
from fleet.agents.skills import Skill, SkillName
from fleet.errors import FleetError
from fleet.genies import slots
from fleet.marquees import ssh
from fleet.settings import MB
from fleet.spend.prices import ModelName, Price
from fleet.support import strict_yaml, texts
from fleet.support.validation import HttpUrlText, Input, Token, matching, plainly

VOLUMES = ("data", "node-cache", "build-cache")
SECRET_KEYS = (
    *(name for name, each in SETTINGS.items() if each.secret),
    *("password", "platform_key", "registries", "deploy_key"),
)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."), path.expanduser())


LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
Password = Annotated[str, matching(r"|[!-~]{16,200}", "Use 16 to 200 ASCII characters, no spaces")]


class SkillSource(Input):
    path: LocalPath
    name: SkillName | None = None

    def read(self) -> Skill:
        return skills.read(self.path, self.name)


class FileSource(Input):
    name: FileName
    path: LocalPath | None = None
    url: HttpUrlText = ""

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_source(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        if bool(entry.get("path")) == bool(entry.get("url")):
            raise ValueError("Give either a path or a url")
        source = entry.get("path") or unquote(urlsplit(str(entry["url"])).path)
        return {"name": Path(str(source)).name, **entry}


class GenieFile(AgentConfig):
    id: UUID
    slot: int = Field(ge=0, lt=len(slots.NAMES))
    password: Password = Field("", repr=False)
    platform_key: Token = Field("", repr=False)
    deploy_key: ssh.PrivateKey = Field("", repr=False)
    login_file: LocalPath | None = None
    prices: dict[ModelName, Price] = {}
    # Set by jobs: which login that file is a state of, and the GitHub App's tokens.
    login_id: str = ""
    minted_tokens: dict[str, tuple[str, float]] = Field({}, repr=False)
    ended_sessions: tuple[UUID, ...] = ()  # of the panel, whose sign-ins no longer count
    grant_number: int = 0
    image_may_hold_keys: bool = True  # if it cannot reach a gateway
    prompt_file: LocalPath | None = None
    skills: tuple[SkillSource, ...] = ()
    files: tuple[FileSource, ...] = ()
    registries: tuple[Registry, ...] = ()

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        if self.prompt and self.prompt_file:
            raise ValueError("Give either prompt or prompt_file")
        refuse_twins("mounted files", [file.name for file in self.files])
        return self

    @property
    def project(self) -> str:
        return slots.project_name(self.slot)

    @property
    def image_name(self) -> str:
        return self.image or PROVIDERS[self.provider].image

    @property
    def run_image(self) -> str:
        """The image that its container is made from. The one with packages is built on the host."""
        return packaged_image(self.id) if self.packages else self.image_name

    @property
    def has_own_image(self) -> bool:
        return self.image_name != PROVIDERS[self.provider].image

    def secrets(self) -> list[str]:
        return [
            *(*super().secrets(), self.password, self.platform_key, self.platform_key[-20:]),
            *ssh.secret_lines(self.deploy_key),
            *(registry.password for registry in self.registries),
            *(token for token, _ in self.minted_tokens.values()),
            *login_files.secrets(self.read_login() or "{}"),
        ]

    def read_prompt(self) -> str:
        if self.prompt_file is None:
            return self.prompt
        prompt = texts.read_text(self.prompt_file)
        with plainly(str(self.prompt_file)):
            return AgentConfig(name=self.name, provider=self.provider, prompt=prompt).prompt

    def read_skills(self) -> list[Skill]:
        found = skills.collect(source.read() for source in self.skills)
        refuse_twins("skills", [skill.name for skill in found])
        return found

    @property
    def authenticated(self) -> bool:
        return bool(self.login_file) if self.needs_login else self.has_key(self.platform_key)

    def read_login(self) -> str:
        if not (self.needs_login and self.login_file):
            return ""
        file = texts.read_text(self.login_file)
        login_files.expiry(PROVIDERS[self.provider], file)
        return file

    def check_sources(self) -> int:
        """Refuse missing and oversized sources while nothing has changed yet.

        Returns how many MB a deploy stages. Downloads are not counted.
        """
        for file in self.files:
            if file.path and not file.path.is_file():
                raise FleetError(f"The mounted file {file.path} does not exist or is a folder.")
        sizes = [file.path.stat().st_size if file.path else 0 for file in self.files]
        limits.check_files(sizes)
        self.read_prompt()
        self.read_login()
        return 1 + (sum(sizes) + sum(skill.size for skill in self.read_skills())) // MB


def volume_names(agent_id: UUID | str) -> list[str]:
    return [f"genie-{agent_id}-{volume}" for volume in VOLUMES]


def packaged_image(agent_id: UUID | str) -> str:
    return f"genie-packages:{agent_id}"


def refuse_twins(kind: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise FleetError(f"Two {kind} are named {name!r}.")


def parse(text: str, path: Path, overrides: Mapping[str, Any] = {}) -> GenieFile:
    """Read a Genie file. An override replaces its key, or for a mapping its single entries."""
    document = strict_yaml.load_mapping(text, path, "id, name and provider")
    for key, value in overrides.items():
        are_mappings = isinstance(value, dict) and isinstance(document.get(key), dict)
        document[key] = document[key] | value if are_mappings else value
    return validate(document, path.parent, str(path))


def validate(document: Mapping[str, Any], folder: Path, origin: str) -> GenieFile:
    """Check a Genie's keys. Its paths are relative to the folder."""
    given = {key: value for key, value in document.items() if value not in ("", None)}
    with plainly(origin):
        return GenieFile.model_validate(given, context={"folder": folder})


def dump(genie: GenieFile) -> str:
    return yaml.dump(genie.model_dump(mode="json", exclude_none=True), Dumper=yaml.CSafeDumper)
