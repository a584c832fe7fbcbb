"""Outside services on the lab's own network: a Git host, GitHub's App API and an MCP server."""

import contextlib
import json
import re
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import jwt

from lab.services import http


def git_host(address, folder, token, seen):
    """Git's own HTTP backend, behind a token. `seen` gets every password that is offered."""

    def answer(request, body):
        password = http.offered_password(request)
        seen.extend(filter(None, [password]))
        if password != token:
            return http.ASK_FOR_A_PASSWORD
        return http.git_backend(folder, request, body)

    return http.service(address, answer)


def github_api(public_key, app_id, minted, life=timedelta(hours=1)):
    """POST /app/installations/ID/access_tokens, with the checks that GitHub documents."""

    def answer(request, body):
        found = re.fullmatch(r"/app/installations/(\d+)/access_tokens", request.path)
        try:
            signed = request.headers["Authorization"].removeprefix("Bearer ")
            required = {"require": ["iat", "exp", "iss"]}
            claims = jwt.decode(signed, public_key, ["RS256"], required, issuer=app_id)
        except jwt.PyJWTError:
            return 401, {}, {"message": "A JSON web token could not be decoded"}
        if claims["exp"] > time.time() + 600:
            return 401, {}, {"message": "'Expiration time' claim ('exp') is too far in the future"}
        if not (found and request.command == "POST" and found[1] != "404"):
            return 404, {}, {"message": "Not Found"}
        repositories = "+".join(json.loads(body or "{}").get("repositories", ["everything"]))
        minted.append(f"ghs_{found[1]}_{repositories}_canary_{len(minted)}")
        expires_at = f"{datetime.now(UTC) + life:%Y-%m-%dT%H:%M:%SZ}"
        return 201, {}, {"token": minted[-1], "expires_at": expires_at}

    return http.service("127.0.0.1", answer)


def mcp_reply(message, says):
    """A server with one tool, `whoami`. This also runs inside a Genie, as a stdio server."""
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "whoami", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": says}]},
    }
    if message.get("method") not in results:
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}}
    return {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}


def mcp_server(address, seen=None):
    """Its tool says at which path, and with which token, it was called. Or it tells `seen`."""

    def answer(request, body):
        if not request.path.endswith("/"):  # as servers built on Starlette do
            return 307, {"Location": f"http://{request.headers['Host']}{request.path}/"}, b""
        if request.command != "POST":
            return 405, {}, b""
        if "id" not in (message := json.loads(body)):
            return 202, {}, b""
        said = f"{request.path} {request.headers['Authorization']}"
        if seen is not None and message.get("method") == "tools/call":
            seen.append(said)
        return 200, {}, mcp_reply(message, said if seen is None else "Noted.")

    return http.service(address, answer)


@contextlib.contextmanager
def recorder(address):
    """A server that takes anything. Yields its URL, and the requests that it gets."""
    seen = []

    def answer(request, _):
        seen.append(SimpleNamespace(path=request.path, headers=request.headers))
        return 200, {}, {}

    with http.service(address, answer) as url:
        yield url, seen
