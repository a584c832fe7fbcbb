"""Every tunable number, with its meaning. Each is read from GENIE_<NAME> in the environment."""

import functools
import os
from ipaddress import IPv4Network, IPv6Network, ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fleet.support.validation import HttpUrlText, matching, plainly

MB = 1024 * 1024
COMMA_SEPARATED = BeforeValidator(
    lambda value: value.replace(",", " ").split() if isinstance(value, str) else value
)
ImageName = Annotated[str, matching(r"\w[\w.:/@-]*", "Not an image's name")]


def _claim_values(value: object) -> object:
    """Split at commas only, since a group's name may have spaces."""
    return list(filter(None, map(str.strip, value.split(",")))) if isinstance(value, str) else value


ClaimValues = Annotated[list[str], NoDecode, BeforeValidator(_claim_values)]


def _issuer(url: str) -> str:
    host = urlsplit(url).hostname or ""
    try:
        is_near = not ip_address(host).is_global
    except ValueError:
        is_near = host == "localhost"
    if url and not (url.startswith("https://") or is_near):
        raise ValueError("Give an https:// URL, or anyone on the way could let themselves in")
    return url.removesuffix("/.well-known/openid-configuration").rstrip("/")


def _default_home() -> Path:
    if os.geteuid() == 0:
        return Path("/var/lib/genie-fleet")
    return Path.home() / ".local/share/genie-fleet"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GENIE_", env_ignore_empty=True)

    # The folder for the keys, image archives, backups and the private Postgres and Redis. By
    # default it is ~/.local/share/genie-fleet, and for root /var/lib/genie-fleet.
    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Field(
        default_factory=_default_home
    )
    # A postgresql:// and a redis:// URL. Without them, `geniectl up` runs private servers.
    database_url: str = Field("", validation_alias="DATABASE_URL", repr=False)
    redis_url: str = Field("", validation_alias="REDIS_URL", repr=False)
    # The first key encrypts and all decrypt. Without any, they come from the file `keys` in home.
    keys: Annotated[list[str], NoDecode, COMMA_SEPARATED] = Field([], repr=False)
    # Where the panel listens, and whether a TLS proxy stands in front of it.
    listen: str = "127.0.0.1:8400"
    behind_proxy: bool = False
    # The proxies whose X-Forwarded-For is believed. A Marquee's Traefik needs no entry.
    trusted_proxies: Annotated[list[IPv4Network | IPv6Network], NoDecode, COMMA_SEPARATED] = [
        IPv4Network("127.0.0.0/8"),
        IPv6Network("::1"),
    ]
    # Where people find the panel, for links to it, for webhooks and for single sign-on.
    public_url: HttpUrlText = ""
    # Single sign-on: the OpenID provider, and the panel's registration with it.
    oidc_issuer: Annotated[HttpUrlText, AfterValidator(_issuer)] = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = Field("", repr=False)
    oidc_scopes: str = "openid profile email groups"
    # The claim that decides a role, and the values of it that give each. No other gets in.
    oidc_role_claim: str = "groups"
    oidc_admins: ClaimValues = []
    oidc_operators: ClaimValues = []
    oidc_viewers: ClaimValues = []
    # For geniectl: a panel to work through, in place of the database, and a token for it.
    panel_url: HttpUrlText = ""
    token: str = Field("", repr=False)
    panel_ca_file: Path | None = None
    # Whether log lines are text or json.
    log_format: Literal["text", "json"] = "text"
    # Who is told of incidents: a signed webhook, and Apprise URLs with spaces between them.
    webhook_url: HttpUrlText = Field("", repr=False)
    webhook_secret: str = Field("", repr=False)
    notify_urls: str = Field("", repr=False)
    # It gets a GET every 30 s while Playguard works, so that its owner notices when that stops.
    heartbeat_url: HttpUrlText = Field("", repr=False)
    # Where backups go: a folder, or s3:https://HOST/BUCKET/PREFIX. Empty means `backups` in home.
    backup_repository: str = ""
    backup_s3_key_id: str = Field("", repr=False)
    backup_s3_secret: str = Field("", repr=False)
    backup_s3_region: str = ""
    # How often the control plane's own database is backed up. 0 means only when asked.
    control_plane_backup_hours: float = Field(24, ge=0)
    control_plane_backups_kept: PositiveInt = 14
    # How long the audit log and cleared incidents are kept. 0 means for ever.
    audit_days: float = Field(365, ge=0, le=36500)
    # How long a task's transcript is kept after its last turn. 0 means for ever.
    task_days: float = Field(90, ge=0, le=36500)
    # How many chats can be deployed at once.
    workers: PositiveInt = 4
    # How many Marquees can be set up, or build images, at once.
    setup_workers: PositiveInt = 2
    # How many backups, restores and moves can run at once.
    copy_workers: PositiveInt = 1
    # Fork each job's playbook from an Ansible that has done its imports. Off, a run takes a
    # second or two longer, and uses less of Ansible's private API.
    warm_ansible: bool = True
    # The model endpoint of Agents that name none. Empty means the provider's own.
    model_url: HttpUrlText = ""
    # Where Marquees pull REPOSITORY:PROVIDER-latest from. Empty means that they build it.
    image_repository: Annotated[str, matching(r"[a-z0-9._:/-]*", "Not an image's name")] = ""
    # What the runtime image is built FROM.
    base_image: ImageName = "debian:trixie-slim"
    # The Marquees' proxy. Each gets a new one at its next setup.
    traefik_image: ImageName = "traefik:v3.7.20"
    # The fibe-mana gateway, and the MCP servers that need only a token. Empty means not offered.
    mana_url: HttpUrlText = ""
    fibe_mcp_url: HttpUrlText = ""
    gitea_mcp_url: HttpUrlText = ""
    github_mcp_url: HttpUrlText = "https://api.githubcopilot.com/mcp/"
    # The GitHub App that mints installation tokens, and how long before its end one is renewed.
    github_app_id: str = ""
    github_app_key_file: Path | None = None
    github_api_url: HttpUrlText = "https://api.github.com"
    github_renew_seconds: PositiveFloat = 15 * 60
    # How long an OAuth login waits for its user.
    login_seconds: PositiveFloat = 10 * 60
    # Private networks from which mounted files may be downloaded, and in which a routine's forge
    # may be.
    download_allow: Annotated[list[IPv4Network | IPv6Network], NoDecode, COMMA_SEPARATED] = []

    # How often owed work is enqueued.
    tick_seconds: PositiveFloat = 1
    # How often the collector looks for tasks to place and to follow.
    collect_seconds: PositiveFloat = 0.25
    # The hard limit of one attempt.
    deploy_seconds: PositiveFloat = 30 * 60
    # The limit of each part of a backup or restore, and how long its stream may stand still.
    copy_seconds: PositiveFloat = 12 * 3600
    copy_stall_seconds: PositiveFloat = 60
    # How long a backup or a removal waits for someone else to finish with the repository.
    repository_lock_seconds: PositiveFloat = 30
    # How long a started Genie has to answer. Dev mode allows four times as long.
    health_wait_seconds: PositiveFloat = 90
    dev_mode: bool = False
    # How many callers may wait at once for an `ask`, and as many may follow tasks. Neither takes a
    # thread of the panel.
    waiting_asks: PositiveInt = 1000
    # How many panel threads may wait at once: for an answer from a Genie or a host, and for an
    # OAuth login. One Marquee can have half of each.
    waiting_reads: PositiveInt = 12
    waiting_logins: PositiveInt = 4
    # How long the panel waits for the reply to an `ask`.
    ask_seconds: PositiveFloat = 3600
    # A probe has this long to connect, and as long again to get its answer.
    probe_seconds: PositiveFloat = 2
    # One machine tries at most three logins to a Marquee's SSH server in this time.
    ssh_pace_seconds: PositiveFloat = 30
    # A lock's holder reports in this often, and counts as dead after this long in silence.
    heartbeat_seconds: PositiveFloat = 5
    dead_after_seconds: PositiveFloat = 20
    # The wait after a temporary failure doubles from the first value up to the second.
    backoff_first_seconds: PositiveFloat = 5
    backoff_cap_seconds: PositiveFloat = 300
    # An edit waits this long for more edits, and at most this long for a busy terminal.
    drift_gather_seconds: PositiveFloat = 2
    drift_wait_seconds: PositiveFloat = 30 * 60
    # A deploy waits while Docker's disk has less room than this.
    min_free_disk_mb: int = 1024

    # How often Playguard probes, looks for incidents, does its slower checks, reaps and prunes.
    sweep_seconds: PositiveFloat = 10
    alerts_seconds: PositiveFloat = 10
    upkeep_seconds: PositiveFloat = 30
    reaper_seconds: PositiveFloat = 5 * 60
    maintenance_seconds: PositiveFloat = 60 * 60
    # A chat that started less than this long ago is not recovered for a failed probe.
    grace_seconds: PositiveFloat = 120
    # A chat that has run this long starts its next backoff from the beginning.
    forgive_after_seconds: PositiveFloat = 10 * 60
    # A Marquee gets a warning after this long in silence, or with a certificate still issuing.
    silence_warning_seconds: PositiveFloat = 120
    issuing_warning_seconds: PositiveFloat = 15 * 60
    # The wait before a failed certificate order is placed again. It doubles, up to 64 times this.
    order_retry_seconds: PositiveFloat = 5 * 60
    # A Genie must run this long on a new image before the next one gets it.
    rollout_soak_seconds: PositiveFloat = 30
    # A Marquee is not quarantined while one of its Genies was open this recently.
    recently_open_seconds: PositiveFloat = 5 * 60
    # Maintenance removes containers that have been stopped this long.
    prune_after_seconds: PositiveFloat = 60 * 60

    # Limits on what an Agent may hold.
    max_text_bytes: PositiveInt = 1 * MB
    max_skills: PositiveInt = 500
    max_skill_bytes: PositiveInt = 50 * MB
    max_total_skill_bytes: PositiveInt = 500 * MB
    max_file_bytes: PositiveInt = 50 * MB
    max_files: PositiveInt = 200
    max_total_file_bytes: PositiveInt = 500 * MB

    @model_validator(mode="after")
    def _webhook_is_signed(self) -> Self:
        if self.webhook_url and len(self.webhook_secret) < 16:
            raise ValueError("A webhook needs GENIE_WEBHOOK_SECRET, of 16 characters or more")
        return self

    @model_validator(mode="after")
    def _sign_on_can_work(self) -> Self:
        if self.oidc_issuer and not self.oidc_client_id:
            raise ValueError("Single sign-on needs GENIE_OIDC_CLIENT_ID")
        if self.oidc_issuer and "openid" not in self.oidc_scopes.split():
            raise ValueError("GENIE_OIDC_SCOPES must have `openid`, and spaces between its scopes")
        return self

    @property
    def panel_address(self) -> str:
        """The panel's public URL or, for want of one, where it listens."""
        return self.public_url.rstrip("/") or f"http://{self.listen}"

    @property
    def health_budget(self) -> float:
        return self.health_wait_seconds * (4 if self.dev_mode else 1)

    @property
    def images_dir(self) -> Path:
        return self.home / "images"

    @property
    def postgres_dir(self) -> Path:
        return self.home / "postgres"

    @property
    def ansible_socket(self) -> Path:
        return self.home / "ansible" / "socket"

    @property
    def ssh_dir(self) -> Path:
        return self.home / f"ssh-{os.geteuid()}"  # ssh shares a connection with no other user

    @property
    def redis_socket(self) -> Path:
        return self.home / "redis" / "socket"


@functools.cache
def settings() -> Settings:
    with plainly("GENIE_* settings"):
        return Settings()
