"""Ask a model API whether it accepts a key, by a request that costs nothing."""

from typing import NamedTuple

from fleet.agents.providers.entry import Access
from fleet.errors import FleetError
from fleet.support import web

SECONDS = 10


class _Api(NamedTuple):
    url: str
    version: str = "/v1"
    path: str = "/models"
    key_header: str = ""  # empty means a bearer token


_APIS = {
    "anthropic": _Api("https://api.anthropic.com", key_header="x-api-key"),
    "openai": _Api("https://api.openai.com"),
    "gemini": _Api(
        "https://generativelanguage.googleapis.com", "/v1beta", key_header="x-goog-api-key"
    ),
    "openrouter": _Api("https://openrouter.ai/api", path="/key"),  # its list of models is public
    "deepseek": _Api("https://api.deepseek.com"),
}


def doubt(api_name: str, key: str, model_url: str) -> str:
    """Refuse a key that the API refuses. Return why it could not be checked, if it could not."""
    api = _APIS.get(api_name, _Api(""))
    if not (base := Access(url=model_url or api.url).url_with(api.version)):
        return "The key was not checked: its provider has no request for that."
    headers = {api.key_header: key} if api.key_header else {"Authorization": f"Bearer {key}"}
    headers["anthropic-version"] = "2023-06-01"

    def ask() -> tuple[int, bytes]:
        url = base.rstrip("/") + api.path
        with web.request("GET", url, timeout=(SECONDS, SECONDS), headers=headers) as response:
            return response.status_code, next(response.iter_content(4096), b"")

    try:
        status, body = web.within(SECONDS, ask)
    except OSError:
        return f"The key was not checked: {base} does not answer this machine."
    # A restricted key of OpenAI's may call a model and yet not list any.
    if (status == 401 and b"scope" not in body) or b"API_KEY_INVALID" in body:
        raise FleetError(f"{base} refuses it. Give a key that is valid there.")
    return "" if status == 200 else f"The key was not checked: {base} answered HTTP {status}."
