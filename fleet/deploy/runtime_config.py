"""fibe.yml: all that the runtime is told, with the secrets that no gateway holds for it."""

import hmac
import json
from typing import Any

import yaml

from fleet.access.redaction import Redactor
from fleet.agents import git_urls, mcp_wiring
from fleet.agents.providers import PROVIDERS
from fleet.agents.providers.entry import Access
from fleet.deploy import through_the_gateway
from fleet.deploy.genie_file import GenieFile
from fleet.gateway import grant
from fleet.genies.target import Target
from fleet.settings import settings


def render(genie: GenieFile, target: Target, behind_the_gateway: bool) -> str:
    provider = PROVIDERS[genie.provider]
    held = grant.routes(genie) if behind_the_gateway else {}
    servers = mcp_wiring.with_relays(through_the_gateway.mcp_servers(genie, held))
    access = through_the_gateway.access(genie, held, _access(genie, servers))
    document: dict[str, Any] = {
        "name": genie.name,
        "provider": provider.name,
        "password": genie.password,
        "origin": target.url,
        "endedSessions": [str(each) for each in genie.ended_sessions],
        "processLimit": genie.processes,
        "credentialEnv": provider.credential_env(access),
        "credentials": _credentials(genie, access),
        "env": through_the_gateway.env(genie, held),
        "mcpServers": servers,
        "git": {
            "name": genie.git_name,
            "email": genie.git_email,
            "url": genie.git_url,
            "origin": genie.git_origin,
            "user": genie.git_login,
            "token": genie.git_token,
            "branch": genie.git_branch,
            "site": genie.git_host or genie.git_origin,
            "ssh": _ssh(genie),
            **through_the_gateway.git(genie, held),
        },
        "directory": genie.directory,
        "launch": {
            **provider.launch(access),
            "promptPath": provider.prompt_path,
            "skillsPath": provider.skills_path,
        },
    }
    if behind_the_gateway:
        document["gateway"] = through_the_gateway.ports_and_token(genie)
    if genie.why_no_tasks:
        document["launch"].pop("acp", None)
    document["tasks"] = {
        "approval": genie.approval,
        "atOnce": genie.tasks_at_once,
        "minutes": genie.turn_minutes,
        "check": genie.check_command,
        "forge": genie.git_forge,
        "days": settings().task_days,
        "secrets": _secrets_in(document, genie),
    }
    return yaml.safe_dump(document, sort_keys=False)


def _ssh(genie: GenieFile) -> dict[str, str]:
    host = git_urls.ssh_host(genie.git_url)
    return {"host": host, "key": genie.deploy_key, "hostKey": genie.git_host_key} if host else {}


def _secrets_in(document: dict[str, Any], genie: GenieFile) -> list[str]:
    """List what to keep out of transcripts, which must not tell the Genie of any other secret."""
    text = json.dumps(document)
    known = [*genie.secrets(), grant.token(genie)]
    return Redactor(*(each for each in known if json.dumps(each)[1:-1] in text)).forms


def _access(genie: GenieFile, servers: dict[str, dict[str, Any]]) -> Access:
    """Collect what the provider needs. Only the chosen mode's secret is passed on."""
    provider = PROVIDERS[genie.provider]
    key, url = genie.api_key if genie.auth == "api-key" else "", genie.model_url
    if genie.auth == "mana":
        key, url = (genie.platform_key, settings().mana_url) if provider.takes_mana else ("", "")
    return Access(
        oauth=genie.auth == "oauth",
        key=key,
        oauth_token=genie.oauth_token if genie.auth == "oauth" else "",
        model=genie.model,
        url=url,
        route=provider.route_or_default(genie.route),
        approval=genie.approval,
        mcp=mcp_wiring.links(servers),
        settings=genie.plain(),
    )


def _credentials(genie: GenieFile, access: Access) -> dict[str, Any]:
    """Describe the credentials.

    When the id changes, the runtime removes the old secret-bearing paths before it starts.
    """
    provider = PROVIDERS[genie.provider]
    login = genie.read_login()
    secret = repr((provider.name, access.key, access.oauth_token, login))
    return {
        "id": genie.login_id
        or hmac.new(genie.id.bytes, secret.encode(), "sha256").hexdigest()[:16],
        "login": login,
        "loginPath": provider.login.path if provider.login else "",
        "secretPaths": list(provider.secret_paths),
        "secretSettings": {file: list(keys) for file, keys in provider.secret_settings.items()},
    }
