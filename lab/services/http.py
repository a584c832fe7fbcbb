"""A small HTTP server for the scripted services, and Git's own backend on it."""

import base64
import contextlib
import email
import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# A status, headers and a body. A body that is not bytes is sent as JSON.
Answer = tuple[int, dict[str, str], Any]
ASK_FOR_A_PASSWORD: Answer = (401, {"WWW-Authenticate": 'Basic realm="git"'}, b"")


@contextlib.contextmanager
def service(
    address: str, answer: Callable[[BaseHTTPRequestHandler, bytes], Answer], port: int = 0
) -> Iterator[str]:
    """Serve what the function answers to each request and its body. Yields the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, headers, body = answer(
                self, self.rfile.read(int(self.headers["Content-Length"] or 0))
            )
            if not isinstance(body, bytes):
                headers, body = {"Content-Type": "application/json"}, json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            self.do_GET()

        def do_PUT(self) -> None:
            self.do_GET()

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer((address, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://{address}:{server.server_port}"
        finally:
            server.shutdown()


def offered_password(request: BaseHTTPRequestHandler) -> str:
    login = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic "))
    return login.decode().partition(":")[2]


def git_backend(folder: Path, request: BaseHTTPRequestHandler, body: bytes) -> Answer:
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
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
    }
    output = subprocess.check_output(["git", "http-backend"], input=body, env=cgi)
    head, _, content = output.partition(b"\r\n\r\n")
    return 200, dict(email.message_from_bytes(head)), content
