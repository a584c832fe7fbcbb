"""What an Agent is made of, whether it is stored in the panel or written in a Genie file."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fleet.access.policy import Right
from fleet.agents import git_urls, github_app
from fleet.agents.fields import (
    BranchName,
    Directory,
    EnvValue,
    HostKey,
    ImageName,
    Installation,
    Line,
    Package,
    Repository,
    Text,
)
from fleet.agents.git_urls import GitUrl
from fleet.agents.mcp_config import McpName, McpServer
from fleet.agents.providers import PROVIDERS, provider_named
from fleet.errors import FleetError
from fleet.gateway.allow_lists import PRESETS, AllowedHost
from fleet.settings import COMMA_SEPARATED, settings
from fleet.spend import budgets
from fleet.spend.prices import Dollars
from fleet.support.declarations import setting, settings_of
from fleet.support.validation import (
    ANY_CASE,
    EnvName,
    HttpUrlText,
    Input,
    Name,
    Token,
    matching,
    storable,
)

INSTRUCTIONS, MCP, GIT, CONTAINER = "Instructions", "MCP servers", "Git", "Model and container"
WORKSPACE, TASKS, BACKUPS = "Workspace", "Tasks", "Backups"
LIMITS = "Budgets and network"
Approval = Literal["ask", "edits", "unattended"]  # the strictest first


def _adds_one(old: Sequence[object], new: Sequence[object]) -> bool:
    return not set(new) <= set(old)


class AgentConfig(Input):
    """A plain setting needs its declaration here, and a migration that adds its column."""

    name: Name = setting(..., "Name", "Renaming it keeps its addresses and its data.")
    provider: Annotated[str, AfterValidator(lambda name: provider_named(name).name)] = setting(
        ...,
        "Provider",
        "The CLI that it runs. A change removes its key and logins: they are another company's.",
        choices={name: each.title for name, each in PROVIDERS.items()},
    )
    auth: Annotated[Literal["api-key", "oauth", "mana"], ANY_CASE] = setting(
        "api-key",
        "Auth mode",
        "How it signs in to its provider.",
        choices={"api-key": "Key", "oauth": "OAuth: log in after saving", "mana": "fibe-mana"},
    )
    api_key: Token = setting("", "API key", "The provider's key.", secret=True, pasted=True)
    oauth_token: Token = setting(
        "",
        "Long-lived OAuth token",
        "From `claude setup-token`. Several Marquees can share it.",
        secret=True,
    )
    prompt: Text = setting(
        "", "Main prompt", "Its standing instructions.", section=INSTRUCTIONS, lines=6
    )
    env: dict[EnvName, EnvValue] = setting(
        {},
        "Environment variables",
        "For the CLI and its commands. Values are taken as typed.",
        section=INSTRUCTIONS,
        secret=True,
        by_entry=True,
    )
    plain_env: Annotated[tuple[EnvName, ...], COMMA_SEPARATED] = setting(
        (),
        "Plain variables",
        "The names of variables that hold no secret. `export` and logs show their values.",
        section=INSTRUCTIONS,
        redeploys=False,
        takes=(Right.OPEN, _adds_one),
    )
    model: Annotated[str, matching(r"[!-~]{0,200}", "A model's name is one word")] = setting(
        "", "Model", "Empty leaves the choice to the CLI.", section=CONTAINER
    )
    model_url: HttpUrlText = setting(
        "",
        "Model URL",
        "Empty means the installation's default, or else the provider's own.",
        section=CONTAINER,
    )
    route: Annotated[str, ANY_CASE] = setting(
        "",
        "Route",
        "For OpenCode: whose API it uses. A change removes its key.",
        section=CONTAINER,
        choices={"": "Default"} | {name: name for p in PROVIDERS.values() for name in p.routes},
    )
    approval: Annotated[Approval, ANY_CASE] = setting(
        "ask",
        "Approvals",
        "Whether the CLI asks before it acts.",
        section=CONTAINER,
        choices={
            "ask": "Ask before acting",
            "edits": "Ask, except to edit its files",
            "unattended": "Unattended",
        },
    )
    image: ImageName = setting(
        "",
        "Image",
        "One that is built FROM the runtime image. Empty means the provider's own.",
        section=CONTAINER,
    )
    cpus: Annotated[float, Field(ge=0.1, le=1024)] = setting(
        2, "CPUs", "The most that one Genie may use.", section=CONTAINER
    )
    memory_mb: Annotated[int, Field(ge=64, le=2**24)] = setting(
        4096, "Memory, MB", "The most that one Genie may use.", section=CONTAINER
    )
    processes: Annotated[int, Field(ge=32, le=2**22)] = setting(
        1024, "Processes", "The most that one Genie may run, threads included.", section=CONTAINER
    )
    sleep_after_minutes: Annotated[float, Field(ge=0, le=366 * 24 * 60)] = setting(
        0,
        "Sleep after, minutes",
        "A Genie that is idle this long is stopped, until it is needed again. 0 means never.",
        section=CONTAINER,
        redeploys=False,
    )
    backup_hours: Annotated[float, Field(ge=0, le=24 * 366)] = setting(
        0,
        "Back up every",
        "In hours. 0 means only when asked. Only the owner can change it.",
        section=BACKUPS,
        redeploys=False,
        takes=(Right.RETAIN, operator.ne),  # a shorter interval also shortens each backup's life
    )
    backups_kept: Annotated[int, Field(ge=1, le=1000)] = setting(
        7,
        "Keep the newest",
        "The number of backups of each data volume. Only the owner can lower it.",
        section=BACKUPS,
        redeploys=False,
        takes=(Right.RETAIN, operator.gt),
    )
    mcp_servers: Annotated[dict[McpName, McpServer], Field(max_length=50)] = setting(
        {},
        "Your own servers",
        "As in the usual `mcpServers` JSON.",
        section=MCP,
        secret=True,
        by_entry=True,
    )
    github_token: Token = setting(
        "", "GitHub token", "It adds the `github` MCP server.", section=MCP, secret=True
    )
    github_installations: Annotated[tuple[Installation, ...], COMMA_SEPARATED] = setting(
        (),
        "GitHub App installations",
        "Their ids, in place of a GitHub token. Only an admin can add one.",
        section=MCP,
        takes=(Right.GRANT, _adds_one),
    )
    github_repositories: Annotated[
        tuple[Repository, ...], Field(max_length=500), COMMA_SEPARATED
    ] = setting(
        (),
        "Their repositories",
        "What the App's tokens are for: OWNER/NAME, or * for all. Only an admin can add one.",
        section=MCP,
        takes=(Right.GRANT, _adds_one),
    )
    gitea_token: Token = setting(
        "", "Gitea token", "It adds the `gitea` MCP server.", section=MCP, secret=True
    )
    git_name: Line = setting("", "Author", "The name on its commits.", section=GIT)
    git_email: Line = setting("", "Email", "The address on its commits.", section=GIT)
    git_url: GitUrl = setting(
        "", "Repository", "Its HTTPS or SSH URL. It is cloned at the first start.", section=GIT
    )
    git_branch: BranchName = setting(
        "", "Branch", "To clone, and to base tasks on. Empty means the default one.", section=GIT
    )
    git_host_key: HostKey = setting(
        "",
        "SSH host key",
        "That of the repository's host. Empty means the first one that a Genie sees.",
        section=GIT,
    )
    git_host: HttpUrlText = setting(
        "",
        "Git host",
        "The URL of the only host that gets the Git token. Empty means the repository's.",
        section=GIT,
    )
    git_user: Line = setting(
        "", "Git user", "Only if the host wants a particular one with its tokens.", section=GIT
    )
    git_token: Token = setting(
        "", "Git token", "For HTTPS, and for pull requests.", section=GIT, secret=True
    )
    git_forge: Annotated[Literal["", "github", "gitea"], ANY_CASE] = setting(
        "",
        "Forge",
        "Where pull requests are opened. Empty means GitHub for github.com, and else Gitea.",
        section=GIT,
        choices={"": "By its address", "github": "GitHub", "gitea": "Gitea"},
    )
    directory: Directory = setting(
        "",
        "Directory",
        "Where the CLI starts: a folder of the repository or, without one, of the workspace.",
        section=WORKSPACE,
    )
    packages: Annotated[tuple[Package, ...], Field(max_length=300), COMMA_SEPARATED] = setting(
        (), "System packages", "Debian packages, which are added to its image.", section=WORKSPACE
    )
    setup: Text = setting(
        "",
        "Setup script",
        "It runs in the CLI's directory, as the Genie's user, whenever it has changed.",
        section=WORKSPACE,
        lines=5,
    )
    check_command: Annotated[
        str, AfterValidator(storable), matching(r"[^\0-\x1f]{0,2000}", "Give one line")
    ] = setting(
        "",
        "Check command",
        "It runs in a task's folder after each turn, without an approval. For example `make test`.",
        section=TASKS,
    )
    tasks_at_once: Annotated[int, Field(ge=1, le=32)] = setting(
        2, "Tasks at once", "In each of its Genies. Each takes about 500 MB.", section=TASKS
    )
    turn_minutes: Annotated[float, Field(gt=0, le=7 * 24 * 60)] = setting(
        120,
        "Time limit, minutes",
        "For one turn of a task, or an ask. A wait for a person does not count.",
        section=TASKS,
    )
    budget_usd: Dollars = setting(
        0,
        "Budget for a month, $",
        "For all its Genies together. 0 means none. Only the owner can raise it.",
        section=LIMITS,
        takes=(Right.SPEND, budgets.is_looser),
    )
    task_budget_usd: Dollars = setting(
        0,
        "Budget for a task, $",
        "Unless the task has its own. 0 means none. Only the owner can raise it.",
        section=LIMITS,
        takes=(Right.SPEND, budgets.is_looser),
    )
    allowed_hosts: Annotated[tuple[AllowedHost, ...], Field(max_length=500), COMMA_SEPARATED] = (
        setting(
            (),
            "Allow-list",
            "The only names that its Genies may reach, such as `example.com`, `*.example.com`, "
            f"{', '.join(f'`{each}`' for each in PRESETS)} or `none`. Empty means any.",
            section=LIMITS,
        )
    )
    gateway: bool = setting(
        True,
        "Gateway",
        "It holds the keys and counts the spend. Only the owner can turn it off.",
        section=LIMITS,
        choices={True: "On: keys stay out of the Genie", False: "Off: the Genie holds its keys"},
        takes=(Right.SPEND, operator.gt),
    )

    @model_validator(mode="after")
    def _fits_its_provider(self) -> Self:
        provider = PROVIDERS[self.provider]
        if self.route and self.route not in provider.routes:
            known = ", ".join(provider.routes) or "none"
            message = f"{provider.title} has no route {self.route!r}. Its routes: {known}"
            raise FleetError(message, "route")
        if provider.routes.get(self.route) == "" and not self.model:
            raise FleetError(f"The route {self.route} needs a model", "model")
        if self.oauth_token and not provider.takes_oauth_token:
            raise FleetError(f"{provider.title} takes no long-lived OAuth token", "oauth_token")
        if self.git_token and not self.git_origin:
            message = "A Git token needs a repository or a Git host that it belongs to"
            raise FleetError(message, "git_token")
        if self.git_url and not git_urls.path(self.git_url).strip("/."):
            raise FleetError("The repository's URL names no repository", "git_url")
        return self

    @property
    def git_origin(self) -> str:
        return git_urls.site(self.git_host or self.git_url).lower()

    @property
    def git_login(self) -> str:
        return self.git_user or "x-access-token"

    @property
    def needs_the_workspace(self) -> bool:
        """Whether it has a setting that an image from before the workspace would ignore."""
        over_ssh = git_urls.ssh_host(self.git_url)
        return bool(self.setup.strip() or self.directory or self.git_branch or over_ssh)

    @property
    def needs_login(self) -> bool:
        return self.auth == "oauth" and not self.oauth_token

    @property
    def why_no_tasks(self) -> str:
        return PROVIDERS[self.provider].why_no_tasks(self.auth)

    def has_key(self, platform_key: str) -> bool:
        by_mode = {"api-key": self.api_key, "oauth": self.oauth_token, "mana": platform_key}
        return bool(by_mode[self.auth])

    def check_modes_are_offered(self) -> None:
        provider = PROVIDERS[self.provider]
        if self.auth == "mana" and not provider.takes_mana:
            raise FleetError(f"{provider.title} cannot use fibe-mana.", "auth")
        if self.auth == "mana" and not settings().mana_url:
            raise FleetError("fibe-mana is offered once GENIE_MANA_URL is set.", "auth")
        has_url = self.auth != "api-key" or self.model_url or settings().model_url
        if provider.routes.get(self.route) == "" and not has_url:
            raise FleetError(f"The route {self.route} needs a model URL.", "model_url")

    def check_github_grant(self) -> None:
        """Refuse installations and repositories that do not say which belongs to which."""
        several = len(self.github_installations) > 1
        if several and not all(":" in each for each in self.github_repositories):
            message = "With several installations, write each repository as ID:OWNER/NAME."
            raise FleetError(message, "github_repositories")
        for installation in self.github_installations:
            if not github_app.repositories_of(installation, self.github_repositories):
                raise FleetError(
                    f"Name the repositories of installation {installation} that its tokens are "
                    "for. * means all of them.",
                    "github_repositories",
                )

    def differences(self, after: "AgentConfig") -> list[str]:
        """Name the settings that differ, and of a mapping the entries, such as `env.TZ`."""
        found = []
        for name in SETTINGS:
            old, new = getattr(self, name), getattr(after, name)
            if isinstance(old, dict):
                found += [f"{name}.{key}" for key in old | new if old.get(key) != new.get(key)]
            elif old != new:
                found.append(name)
        return found

    def credentials_lost_in(self, after: "AgentConfig") -> list[str]:
        """Name the credentials that a change removes. One that it only replaces is not listed."""
        lost = [name for name in TOKENS if getattr(self, name) and not getattr(after, name)]
        for name in ("github_installations", "github_repositories"):
            if set(getattr(self, name)) - set(getattr(after, name)):
                lost.append(name)
        for name, server in self.mcp_servers.items():
            stays = name in after.mcp_servers and not after.mcp_servers[name].disabled
            if server.secrets() and not (stays or server.disabled):
                lost.append(f"the MCP server {name}")
        return lost

    def secrets(self) -> list[str]:
        tokens = [getattr(self, name) for name in TOKENS]
        of_servers = [each for server in self.mcp_servers.values() for each in server.secrets()]
        of_env = [value for name, value in self.env.items() if name not in self.plain_env]
        # A CLI's settings may identify the key by its end.
        return [*tokens, self.api_key[-20:], *of_env, *of_servers]

    def plain(self) -> dict[str, Any]:
        """Return the settings that are no secret."""
        return {name: getattr(self, name) for name in PLAIN}

    def rights_to_become(self, after: "AgentConfig") -> list[Right]:
        """List what a change takes, beside the right to edit."""
        return [
            each.takes[0]
            for name, each in SETTINGS.items()
            if each.takes and each.takes[1](getattr(self, name), getattr(after, name))
        ]


SETTINGS = settings_of(AgentConfig)
PLAIN = tuple(name for name, each in SETTINGS.items() if not each.secret)
# The secrets that can be linked to the vault, and that a revoke wipes.
TOKENS = tuple(name for name, each in SETTINGS.items() if each.secret and not each.by_entry)


class Registry(Input):
    host: Annotated[str, matching(r"[A-Za-z0-9.:-]+", "Give the registry's host, with no scheme")]
    username: Name
    password: Annotated[str, AfterValidator(storable)] = Field(min_length=1, repr=False)
