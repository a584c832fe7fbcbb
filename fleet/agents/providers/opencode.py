"""OpenCode, which routes to one of several model providers."""

import json
from typing import Any, NamedTuple

from fleet.agents.providers.entry import (
    DEVICE_CODES,
    EVERY_AUTH_MODE,
    Access,
    Login,
    McpLink,
    Provider,
    present,
)

_OFFLINE = {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
_STATUS_PORT = 39099  # below the MCP relays


class _Route(NamedTuple):
    provider_id: str
    key_variable: str
    # Always set, since with none OpenCode sends the work to a hosted model of its own.
    model: str
    version: str = "/v1"


_ROUTES = {
    "openrouter": _Route("openrouter", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5"),
    "anthropic": _Route("anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    "openai": _Route("openai", "OPENAI_API_KEY", "gpt-5.2"),
    "gemini": _Route("google", "GOOGLE_GENERATIVE_AI_API_KEY", "gemini-3.8-flash", "/v1beta"),
    "deepseek": _Route("deepseek", "DEEPSEEK_API_KEY", "deepseek-v4-pro"),
    "compatible": _Route("compatible", "COMPATIBLE_API_KEY", ""),
}
# Its one OAuth login. A ChatGPT account is served other models than an API key.
_CHATGPT = _ROUTES["openai"]._replace(model="gpt-6.1-sol")


def _env(access: Access) -> dict[str, str]:
    return present(**{_ROUTES[access.route].key_variable: access.key})


def _server(link: McpLink) -> dict[str, Any]:
    if link.command:
        return {"type": "local", "command": list(link.command)}
    return {"type": "remote", "url": link.url}


def _launch(access: Access) -> dict[str, Any]:
    route = _CHATGPT if access.oauth else _ROUTES[access.route]
    model = (access.model or route.model).removeprefix(f"{route.provider_id}/")
    # A model that its built-in list lacks must be declared.
    provider: dict[str, Any] = {"models": {model: {"name": model}}}
    if access.url:
        provider["options"] = {"baseURL": access.url_with(route.version)}
    if route.provider_id == "compatible":
        provider |= {"npm": "@ai-sdk/openai-compatible", "env": [route.key_variable]}
    mcp_tools = {f"{name}_*": "allow" for name in access.mcp}
    asking = dict.fromkeys(("edit", "bash", *mcp_tools), "ask")
    allowed = {"ask": (), "edits": ("edit",), "unattended": asking}[access.approval]
    config = {
        "autoupdate": False,
        "share": "disabled",
        "model": f"{route.provider_id}/{model}",
        "provider": {route.provider_id: provider},
        "permission": asking | dict.fromkeys(allowed, "allow"),
        "mcp": {name: _server(link) for name, link in access.mcp.items()},
    }
    terminal = ["opencode", "--hostname=127.0.0.1", f"--port={_STATUS_PORT}"]
    status = f"http://127.0.0.1:{_STATUS_PORT}"
    return {
        "new": terminal,
        "resume": [*terminal, "--continue"],
        "headless": [
            "env",
            f"OPENCODE_PERMISSION={json.dumps(mcp_tools)}",
            "opencode",
            "run",
            "--continue",
        ],
        "report": {"refused": r"permission requested: (\w+) .*auto-rejecting"},
        "acp": {
            "command": ["opencode", "acp"],
            "env": {"OPENCODE_PERMISSION": json.dumps(asking | {"webfetch": "ask"})},
            "asking": "build",
            "unattended": "build",
        },
        "signals": [
            {"state": "waiting", "url": f"{status}/permission", "pattern": '"sessionID"'},
            {"state": "waiting", "url": f"{status}/question", "pattern": '"sessionID"'},
            {"state": "busy", "url": f"{status}/session/status", "pattern": '"(busy|retry)"'},
        ],
        "env": _OFFLINE,
        "settings": {".config/opencode/opencode.json": config},
    }


PROVIDER = Provider(
    name="opencode",
    title="OpenCode",
    install="npm install --global opencode-ai@1.19.5",
    prompt_path=".config/opencode/AGENTS.md",
    skills_path=".config/opencode/skills",
    secret_paths=(".local/share/opencode/auth.json",),
    credential_env=_env,
    launch=_launch,
    task_auth_modes=EVERY_AUTH_MODE,
    routes={name: route.model for name, route in _ROUTES.items()},
    login=Login(
        command=(
            "opencode",
            "auth",
            "login",
            "--provider=openai",
            "--method=ChatGPT Pro/Plus (headless)",
        ),
        path=".local/share/opencode/auth.json",
        advice=DEVICE_CODES,
        env=_OFFLINE,
    ),
)
