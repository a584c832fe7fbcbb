"""fibe.yml: what this Genie runs, and with which secrets."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

STAGED = Path("/genie")
DATA = Path("/data")
HOME = DATA / "home"
WORKSPACE = DATA / "workspace"


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Config:
    name: str
    password: str
    origin: str
    env: dict[str, str]
    new_command: list[str]
    resume_command: list[str]
    headless_command: list[str]
    prompt_path: str
    skills_path: str
    settings: dict[str, dict[str, Any]]

    def cli_environment(self) -> dict[str, str]:
        return {**os.environ, **self.env}


def load(path: Path = STAGED / "fibe.yml") -> Config:
    try:
        document = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError:
        # The parser's own message would quote a line, which may hold a secret.
        raise ConfigError(f"{path} is not valid YAML.") from None

    def required(section: Any, key: str, kind: type) -> Any:
        value = section.get(key) if isinstance(section, dict) else None
        if not isinstance(value, kind) or value in ("", []):
            raise ConfigError(f"{path}: {key} is missing, empty or not a {kind.__name__}.")
        return value

    launch = required(document, "launch", dict)
    return Config(
        name=required(document, "name", str),
        password=required(document, "password", str),
        origin=required(document, "origin", str),
        env={
            **required(launch, "env", dict),
            **required(document, "credentialEnv", dict),
            **required(document, "env", dict),
        },
        new_command=required(launch, "new", list),
        resume_command=required(launch, "resume", list),
        headless_command=required(launch, "headless", list),
        prompt_path=required(launch, "promptPath", str),
        skills_path=required(launch, "skillsPath", str),
        settings=required(launch, "settings", dict),
    )
