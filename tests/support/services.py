"""Outside services on the lab's own network: a Git host, GitHub's App API and an MCP server."""

import base64
import contextlib
import email
import json
import os
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

import jwt

from tests.support.servers import serving


@contextlib.contextmanager
def _service(address, answer):
    """`answer` takes the request and its body, and gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(
                self, self.rfile.read(int(self.headers["Content-Length"] or 0))
            )
            if not isinstance(body, bytes):
                headers, body = {"Content-Type": "application/json"}, json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *arguments):
            pass

    with serving(Handler, address) as server:
        yield f"http://{address}:{server.port}"


def git_host(address, folder, token, seen):
    """Git's own HTTP backend, behind a token. `seen` gets every password that is offered."""

    def answer(request, body):
        login = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic "))
        password = login.decode().partition(":")[2]
        seen.extend(filter(None, [password]))
        if password != token:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.path.partition("?")
        cgi = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "genie",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=cgi)
        head, _, content = output.partition(b"\r\n\r\n")
        return 200, dict(email.message_from_bytes(head)), content

    return _service(address, answer)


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

    return _service("127.0.0.1", answer)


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


def mcp_server(address):
    """Its tool says at which path, and with which token, it was called."""

    def answer(request, body):
        if request.command != "POST":
            return 405, {}, b""
        if "id" not in (message := json.loads(body)):
            return 202, {}, b""
        return 200, {}, mcp_reply(message, f"{request.path} {request.headers['Authorization']}")

    return _service(address, answer)
