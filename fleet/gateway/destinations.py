"""Where an Agent's settings lead, and where each of its keys is sent."""

from urllib.parse import urlsplit

from fleet.agents import git_urls, model_apis
from fleet.agents.config import AgentConfig
from fleet.agents.providers import PROVIDERS
from fleet.agents.providers.entry import Access
from fleet.gateway import networks
from fleet.settings import settings

# The route at the gateway that holds each token.
ROUTES = {
    **{"api_key": "model", "git_token": "git"},
    **{"github_token": "mcp:github", "gitea_token": "mcp:gitea"},
}
ALLOW_LIST = "allow-list"
# What the gateway must do for a Genie already, to take a new value of the setting by itself.
TAKEN_BY = ROUTES | {"budget_usd": "model", "task_budget_usd": "model", "allowed_hosts": ALLOW_LIST}


def url_variables(config: AgentConfig) -> list[str]:
    """Name the variables in which the provider's CLI takes a model URL."""
    provider = PROVIDERS[config.provider]
    access = Access(key="key", url="url", route=provider.route_or_default(config.route))
    return [name for name, value in provider.credential_env(access).items() if value == "url"]


def of_the_model(config: AgentConfig) -> str:
    """Return the model API's URL. It is empty for a provider whose CLI cannot be given one."""
    provider = PROVIDERS[config.provider]
    if not (api := provider.model_api or provider.route_or_default(config.route)):
        return ""
    if config.auth == "mana":
        return settings().mana_url if provider.takes_mana else ""
    return _for_its_own_key(config) or model_apis.named(api).url


def why_uncounted(config: AgentConfig) -> str:
    """Say why its model calls do not pass the gateway, if they do not."""
    if config.auth == "oauth":
        return "An OAuth login stays in the Genie."
    if not config.gateway:
        return "Its gateway setting is off."
    if networks.is_loopback(of_the_model(config)):
        return "Its model URL leads to the Genie itself."
    provider = PROVIDERS[config.provider]
    has_api = provider.model_api or provider.routes
    return "" if has_api else f"{provider.title} cannot be pointed at a gateway."


def why_no_budget(config: AgentConfig) -> str:
    why = why_uncounted(config)
    return why and f"A budget could not be kept. {why}"


def redirected(before: AgentConfig, after: AgentConfig) -> list[str]:
    """Name the tokens that a change sends somewhere else, be that into the Genie."""
    moves = {
        "api_key": _for_its_own_key(before) != _for_its_own_key(after),
        "git_token": before.git_origin != after.git_origin,
    }
    lets_them_in = before.gateway and not after.gateway
    kept = [name for name in ROUTES if getattr(before, name) and getattr(after, name)]
    return [name for name in kept if lets_them_in or moves.get(name)]


def configured(config: AgentConfig) -> list[str]:
    """List the URLs of its model, its Git host and its own MCP servers."""
    servers = [each.url for each in config.mcp_servers.values() if not each.disabled]
    git = [git_urls.as_a_url(config.git_url), config.git_host]
    return [url for url in (of_the_model(config), *git, *servers) if _is_beyond_the_genie(url)]


def is_an_admins(url: str) -> bool:
    """Whether the installation's settings name this URL. No operator can have chosen it then."""
    return url in of_the_installation()


def of_the_installation() -> list[str]:
    names = ("model_url", "mana_url", "fibe_mcp_url", "gitea_mcp_url", "github_mcp_url")
    return list(filter(None, (getattr(settings(), name) for name in names)))


def _for_its_own_key(config: AgentConfig) -> str:
    # A variable of the Agent's outranks the setting, in the Genie and so here too.
    given = (config.env.get(name, "").strip() for name in url_variables(config))
    return next(filter(_is_http, given), config.model_url)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _is_beyond_the_genie(url: str) -> bool:
    return bool(url) and not networks.is_loopback(url)
