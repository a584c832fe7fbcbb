"""Ask a model API whether it accepts a key, by a request that costs nothing."""

from fleet.agents import model_apis
from fleet.agents.providers.entry import Access
from fleet.errors import FleetError
from fleet.support import web

SECONDS = 10


def doubt(api_name: str, key: str, model_url: str) -> str:
    """Refuse a key that the API refuses. Return why it could not be checked, if it could not."""
    api = model_apis.named(api_name)
    if not (base := Access(url=model_url or api.url).url_with(api.version)):
        return "The key was not checked: its provider has no request for that."
    headers = {api.key_header: key} if api.key_header else {"Authorization": f"Bearer {key}"}
    headers["anthropic-version"] = "2023-06-01"

    def ask() -> tuple[int, bytes]:
        url = base.rstrip("/") + api.free_path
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
