"""Every provider, reduced to data. Nothing else in the pipeline names one."""

from fleet.agents.providers import antigravity, claude_code, codex, cursor, gemini, opencode
from fleet.agents.providers.entry import Provider
from fleet.errors import FleetError

PROVIDERS: dict[str, Provider] = {
    module.PROVIDER.name: module.PROVIDER
    for module in (claude_code, codex, gemini, opencode, cursor, antigravity)
}


def provider_named(name: str) -> Provider:
    try:
        return PROVIDERS[name.strip().lower()]
    except KeyError:
        known = ", ".join(PROVIDERS)
        raise FleetError(f"Unknown provider {name!r}. Choose one of: {known}.") from None
