"""A stand-in for the providers' model APIs. It echoes, and keeps what it was sent."""

import contextlib
import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from lab.services.protocols import BY_PATH_END, GenerateContent, Json

PREFIX = "The scripted model heard:"
# A message with this in it is answered only once `release` is set, which keeps a Genie busy.
HOLD = "hold this reply"
# This makes it call an MCP tool, and answer with the result.
CALL = re.compile(r"call the tool (\w+) of (\w+)")
TOOL_RESULT = re.compile(r'"(tool_result|functionResponse|\w+_call_output)"|"role": "tool"')
# What Gemini CLI's router and its other side calls want to hear.
SIDE_ANSWER = {"complexity_score": 1, "complexity_reasoning": "", "next_speaker": "user"}


@dataclass(frozen=True)
class Request:
    path: str
    api_key: str
    body: Json
    turns: list[Json]

    @property
    def text(self) -> str:
        """Every string that was sent, unescaped."""
        return "\n".join(_strings(self.body))

    @property
    def question(self) -> str:
        for turn in reversed(self.turns):
            content = turn.get("content") or turn.get("parts") or []
            blocks = [{"text": content}] if isinstance(content, str) else content
            # The CLIs wrap what they add themselves in tags.
            typed = [each["text"] for each in blocks if each.get("text", "<").lstrip()[:1] != "<"]
            if turn.get("role") == "user" and typed:
                return str(typed[-1]).strip()
        return ""

    def answer(self) -> tuple[str, str]:
        """The text to say, or the tool to call."""
        if not (asked := CALL.search(self.question)):
            return f"{PREFIX} {self.question}", ""
        for turn in reversed(self.turns):
            if TOOL_RESULT.search(json.dumps(turn)):
                return f"{PREFIX} {' '.join(_strings(turn))}", ""
            if asked[0] in json.dumps(turn):
                break
        tool, server = asked.groups()
        offered = [
            name
            for name in _strings(self.body.get("tools"))
            if re.fullmatch(rf"\w*{server}_+{tool}", name)
        ]
        return "", next(iter(offered), f"mcp__{server}__{tool}")


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.settings = {"model_url": self.url, "mana_url": f"{self.url}/mana"}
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
        """The fullest request for it, since a CLI may also ask for a title."""
        found = [each for each in self.requests if each.question == question]
        return max(found, key=lambda request: len(request.text))


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if path.endswith(":generateContent"):
            answer = GenerateContent.whole({"text": json.dumps(SIDE_ANSWER)})
            return self._reply("application/json", json.dumps(answer))
        protocol = next((each for end, each in BY_PATH_END.items() if path.endswith(end)), None)
        if protocol is None:
            return self.send_error(404)
        keys = (self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "authorization"))
        key = next(filter(None, keys), "").removeprefix("Bearer ")
        request = Request(path, key, body, protocol.turns(body))
        self.server.requests.append(request)
        if HOLD in request.question:
            self.server.release.wait(300)
        return self._reply("text/event-stream", "".join(protocol.stream(*request.answer())))

    def _reply(self, content_type: str, body: str) -> None:
        with contextlib.suppress(ConnectionError):  # its Genie was stopped
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
