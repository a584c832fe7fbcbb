"""A stand-in for the providers' model APIs. It echoes or does as told, and keeps its requests."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat, takewhile
from typing import Any, Self

from lab.services.protocols import BY_PATH_END, CACHED_TOKENS, GenerateContent, Json
from lab.services.script import ORDER, Call, call_for

PREFIX = "The scripted model heard:"
# A message with this in it is answered only once `release` is set, which keeps a Genie busy.
HOLD = "hold this reply"
# The text of its answer stops before these words, until `release` is set.
PAUSE = "and after a pause"
SLOWLY = "take a second"  # it ends its answer with 50 words, over one second
FAIL = "answer with an error"
USE_CACHE = "use the cache"
CUT = "break off here"  # it hangs up where its answer has these words
RATE_LIMIT = "answer with a rate limit"
RETRY_AFTER = "17"
WRONG_KEY = "wrong"  # a key with this in it may not list the models
FLOOD = re.compile(r"say megabytes: (\d+)")
TOOL_RESULT = re.compile(r'"(tool_result|functionResponse|\w+_call_output)"|"role": "tool"')
LABELS = {"id", "type", "role", "name", "status", "call_id", "tool_call_id", "tool_use_id"}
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
        return next(filter(None, map(_typed_by_the_user, reversed(self.turns))), "")

    def answer(self) -> tuple[str, Call | None]:
        """The text to say, or the next tool to call. After the last, it says what they gave."""
        offered = set(_strings([self.body.get("tools"), *(t.get("tools") for t in self.turns)]))
        orders = list(ORDER.finditer(self.question)) if offered else []
        since = takewhile(lambda turn: not _typed_by_the_user(turn), reversed(self.turns))
        results = [turn for turn in since if TOOL_RESULT.search(json.dumps(turn))][::-1]
        if len(results) < len(orders):
            is_sandboxed = "danger-full-access" not in self.text
            return "", call_for(orders[len(results)], offered, is_sandboxed)
        said = " ".join(_outputs(results)) if orders else self.question
        return f"{PREFIX} {said}", None


class ScriptedModel(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, address: str) -> None:
        super().__init__((address, 0), _Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.settings = {"model_url": self.url, "mana_url": f"{self.url}/mana"}
        self.requests: list[Request] = []
        self.answered: list[Request] = []  # the side calls too, and no call that got an error
        self.release = threading.Event()
        self.patience = 300.0  # how many seconds it waits for the release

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

    def do_GET(self) -> None:
        if not self.path.partition("?")[0].endswith("/models"):
            return self.send_error(404)
        if WRONG_KEY in self._key():
            error = {"type": "authentication_error", "message": "invalid x-api-key"}
            return self._reply("application/json", [json.dumps({"error": error})], 401)
        return self._reply("application/json", [json.dumps({"data": []})])

    def _key(self) -> str:
        keys = (self.headers.get(name) for name in ("x-api-key", "x-goog-api-key", "authorization"))
        return next(filter(None, keys), "").removeprefix("Bearer ")

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        if path.endswith(":generateContent"):
            self.server.answered.append(Request(path, self._key(), body, []))
            answer = GenerateContent(body, model, 0).whole({"text": json.dumps(SIDE_ANSWER)})
            return self._reply("application/json", [json.dumps(answer)])
        protocol = next((each for end, each in BY_PATH_END.items() if path.endswith(end)), None)
        if protocol is None:
            return self.send_error(404)
        request = Request(path, self._key(), body, protocol.turns(body))
        self.server.requests.append(request)
        if HOLD in request.question:
            self.server.release.wait(self.server.patience)
        if RATE_LIMIT in request.question:
            error = {"type": "rate_limit_error", "code": 429, "message": "Told to refuse."}
            return self._reply("application/json", [json.dumps({"error": error})], 429)
        if FAIL in request.question:
            error = {"type": "invalid_request_error", "code": 400, "message": "Told to fail."}
            return self._reply("application/json", [json.dumps({"error": error})], 400)
        text, call = request.answer()
        self.server.answered.append(request)
        speaker = protocol(body, model, CACHED_TOKENS if USE_CACHE in request.question else 0)
        return self._reply("text/event-stream", speaker.stream(self._pieces(text), call))

    def _pieces(self, text: str) -> Iterator[str]:
        if flood := FLOOD.search(text):
            yield from repeat("Words. " * 1428 + "\n", 100 * int(flood[1]))
        text, cut, _ = text.partition(CUT)
        first, pause, rest = text.partition(PAUSE)
        yield first
        if pause:
            self.server.release.wait(self.server.patience)
            yield pause + rest
        for _ in range(50 if SLOWLY in text else 0):
            time.sleep(0.02)
            yield " word"
        if cut:
            raise ConnectionAbortedError

    def _reply(self, content_type: str, body: Iterable[str], status: int = 200) -> None:
        with contextlib.suppress(ConnectionError):  # its Genie was stopped
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            if status == 429:
                self.send_header("Retry-After", RETRY_AFTER)
            self.end_headers()
            for part in body:
                self.wfile.write(part.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


def _typed_by_the_user(turn: Json) -> str:
    content = turn.get("content") or turn.get("parts") or []
    blocks = [{"text": content}] if isinstance(content, str) else content
    # The CLIs wrap what they add themselves in tags.
    typed = [each["text"] for each in blocks if each.get("text", "<").lstrip()[:1] != "<"]
    return str(typed[-1]).strip() if typed and turn.get("role") == "user" else ""


def _outputs(value: Any) -> Iterator[str]:
    """Pick what the tools said out of the turns that carry their results."""
    if isinstance(value, dict):
        yield from _outputs([inner for key, inner in value.items() if key not in LABELS])
    elif isinstance(value, list):
        for item in value:
            yield from _outputs(item)
    elif isinstance(value, str) and not value.startswith("<system-reminder>"):
        yield value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
