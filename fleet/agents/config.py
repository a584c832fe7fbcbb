"""What an Agent is made of, whether it is stored in the panel or written in a Genie file."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from fleet.agents import github_app
from fleet.agents.mcp_config import McpName, McpServer
from fleet.agents.providers import PROVIDERS, provider_named
from fleet.errors import FleetError
from fleet.settings import COMMA_SEPARATED, MB, settings
from fleet.support.validation import EnvName, HttpUrlText, Input, Name, Token, matching, storable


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
FileName = Annotated[str, AfterValidator(storable), AfterValidator(_file_name)]
ImageName = Annotated[str, matching(r"([a-z0-9][A-Za-z0-9._:/@-]*)?", "Not a valid image name")]
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Line = Annotated[str, AfterValidator(storable), matching(r"[^\0-\x1f]{0,200}", "Give one line")]

Repository = Annotated[
    str,
    matching(
        r"([1-9][0-9]*:)?(\*|([A-Za-z0-9-]+/)?[A-Za-z0-9._-]+)",
        "Write OWNER/NAME, or * for all. With several installations, put ID: before it",
    ),
]
# The secrets that can be linked to the vault, and that a revoke wipes.
TOKENS = ("api_key", "oauth_token", "git_token", "github_token", "gitea_token")


class AgentConfig(Input):
    name: Name
    provider: Annotated[str, AfterValidator(lambda name: provider_named(name).name)]
    auth: Annotated[Literal["api-key", "oauth", "mana"], ANY_CASE] = "api-key"
    api_key: Token = Field("", repr=False)
    oauth_token: Token = Field("", repr=False)  # long-lived, so that several Marquees can share it
    prompt: Text = ""
    env: dict[EnvName, Annotated[str, AfterValidator(_env_value)]] = Field({}, repr=False)
    model: Annotated[str, matching(r"[!-~]{0,200}", "A model's name is one word")] = ""
    model_url: HttpUrlText = ""
    route: Annotated[str, ANY_CASE] = ""
    approval: Annotated[Literal["ask", "unattended"], ANY_CASE] = "ask"
    image: ImageName = ""
    cpus: float = Field(2, ge=0.1, le=1024)
    memory_mb: int = Field(4096, ge=64, le=2**24)
    processes: int = Field(1024, ge=32, le=2**22)
    backup_hours: float = Field(0, ge=0, le=24 * 366)  # 0 means only when asked
    backups_kept: int = Field(7, ge=1, le=1000)
    mcp_servers: dict[McpName, McpServer] = Field({}, max_length=50)
    github_token: Token = Field("", repr=False)
    github_installations: Annotated[
        tuple[Annotated[PositiveInt, Field(lt=2**63)], ...], COMMA_SEPARATED
    ] = ()
    github_repositories: Annotated[tuple[Repository, ...], COMMA_SEPARATED] = Field(
        (), max_length=500
    )
    gitea_token: Token = Field("", repr=False)
    git_name: Line = ""
    git_email: Line = ""
    git_url: HttpUrlText = ""
    git_host: HttpUrlText = ""  # where the token may be sent; by default the repository's host
    git_user: Line = ""
    git_token: Token = Field("", repr=False)

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        provider = PROVIDERS[self.provider]
        if self.route and self.route not in provider.routes:
            known = ", ".join(provider.routes) or "none"
            raise ValueError(f"{provider.title} has no route {self.route!r}. Its routes: {known}")
        if provider.routes.get(self.route) == "" and not self.model:
            raise ValueError(f"The route {self.route} needs a model")
        if self.oauth_token and not provider.takes_oauth_token:
            raise ValueError(f"{provider.title} takes no long-lived OAuth token")
        if self.git_token and not self.git_origin:
            raise ValueError("A Git token needs a repository or a Git host that it belongs to")
        if self.git_url and not urlsplit(self.git_url).path.strip("/."):
            raise ValueError("The repository's URL names no repository")
        return self

    @property
    def git_origin(self) -> str:
        url = urlsplit((self.git_host or self.git_url).lower())
        return f"{url.scheme}://{url.netloc}" if url.netloc else ""

    @property
    def needs_login(self) -> bool:
        return self.auth == "oauth" and not self.oauth_token

    def has_key(self, platform_key: str) -> bool:
        by_mode = {"api-key": self.api_key, "oauth": self.oauth_token, "mana": platform_key}
        return bool(by_mode[self.auth])

    def check_modes_are_offered(self) -> None:
        provider = PROVIDERS[self.provider]
        if self.auth == "mana" and not provider.takes_mana:
            raise FleetError(f"{provider.title} cannot use fibe-mana.")
        if self.auth == "mana" and not settings().mana_url:
            raise FleetError("fibe-mana is offered once GENIE_MANA_URL is set.")
        has_url = self.auth != "api-key" or self.model_url or settings().model_url
        if provider.routes.get(self.route) == "" and not has_url:
            raise FleetError(f"The route {self.route} needs a model URL.")

    def check_github_grant(self) -> None:
        """Refuse installations and repositories that do not say which belongs to which."""
        several = len(self.github_installations) > 1
        if several and not all(":" in each for each in self.github_repositories):
            raise FleetError("With several installations, write each repository as ID:OWNER/NAME.")
        for installation in self.github_installations:
            if not github_app.repositories_of(installation, self.github_repositories):
                raise FleetError(
                    f"Name the repositories of installation {installation} that its tokens are "
                    "for, in github_repositories. * means all of them."
                )

    def credentials_lost_in(self, after: "AgentConfig") -> list[str]:
        """Name the credentials that a change removes. One that it only replaces is not listed."""
        lost = [name for name in TOKENS if getattr(self, name) and not getattr(after, name)]
        for name in ("github_installations", "github_repositories"):
            if set(getattr(self, name)) - set(getattr(after, name)):
                lost.append(name)
        for name, server in self.mcp_servers.items():
            if server.secrets() and name not in after.mcp_servers:
                lost.append(f"the MCP server {name}")
        return lost

    def secrets(self) -> list[str]:
        tokens = [getattr(self, name) for name in TOKENS]
        of_servers = [each for server in self.mcp_servers.values() for each in server.secrets()]
        # A CLI's settings may identify the key by its end.
        return [*tokens, self.api_key[-20:], *self.env.values(), *of_servers]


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


def env_lines(text: str, origin: str = "Environment") -> dict[str, str]:
    """Read NAME=value lines. Values are taken as typed; empty lines and # comments are skipped."""
    env = {}
    for number, line in enumerate(text.replace("\r\n", "\n").split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise FleetError(f"{origin}, line {number}: write NAME=value.")
            env[name] = value
    return env
