"""A stand-in for the Anthropic Messages API. It echoes, and keeps what it was sent."""

import json
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

PREFIX = "The scripted model heard:"
# A message with this in it is answered only once `release` is set, which keeps a Genie busy.
HOLD = "hold this reply"


@dataclass(frozen=True)
class Request:
    api_key: str
    body: dict[str, Any]

    @property
    def text(self) -> str:
        """Every string that was sent, unescaped."""
        return "\n".join(_strings(self.body))

    @property
    def question(self) -> str:
        message = [each for each in self.body["messages"] if each["role"] == "user"][-1]
        if isinstance(message["content"], str):
            return message["content"]
        typed = [block["text"] for block in message["content"] if block["type"] == "text"]
        typed = [text for text in typed if not text.startswith("<system-reminder>")]
        return str(typed[-1]) if typed else ""


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.requests: list[Request] = []
        self.release = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.release.set()
        self.shutdown()
        self.server_close()

    def asked(self, question: str) -> Request:
        return [each for each in self.requests if each.question.strip() == question][-1]


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        request = Request(self.headers.get("x-api-key", ""), body)
        self.server.requests.append(request)
        if HOLD in request.question:
            self.server.release.wait(300)
        text = f"{PREFIX} {request.question.strip()}"
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if body.get("stream"):
            return self._reply("text/event-stream", "".join(_events(message, text)))
        return self._reply("application/json", json.dumps(message))

    def _reply(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


def _events(message: dict[str, Any], text: str) -> Iterator[str]:
    events: dict[str, dict[str, Any]] = {
        "message_start": {"message": message | {"content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
        "message_stop": {},
    }
    for kind, event in events.items():
        yield f"event: {kind}\ndata: {json.dumps({'type': kind, **event})}\n\n"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
