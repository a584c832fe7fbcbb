"""The providers' own model APIs."""

from typing import NamedTuple


class Api(NamedTuple):
    url: str = ""
    version: str = "/v1"
    free_path: str = "/models"  # a GET that needs the key, and costs nothing
    key_header: str = ""  # empty means a bearer token


_APIS = {
    "anthropic": Api("https://api.anthropic.com", key_header="x-api-key"),
    "openai": Api("https://api.openai.com"),
    "gemini": Api(
        "https://generativelanguage.googleapis.com", "/v1beta", key_header="x-goog-api-key"
    ),
    "openrouter": Api("https://openrouter.ai/api", free_path="/key"),  # its models are public
    "deepseek": Api("https://api.deepseek.com"),
}
URLS = [each.url for each in _APIS.values()]


def named(name: str) -> Api:
    return _APIS.get(name, Api())
