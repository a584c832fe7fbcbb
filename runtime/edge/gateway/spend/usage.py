"""Read a call's tokens from its answer, as that passes by."""

import contextlib
import json
from typing import Any, NamedTuple

import genai_prices
from genai_prices import Usage

Json = dict[str, Any]
MOST_HELD_BYTES = 16_000_000
COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
MOST_TOKENS = 10**12
BYTES_PER_TOKEN = 4


class Api(NamedTuple):
    """An API, by the names under which genai-prices knows where its counts are."""

    provider: str
    flavor: str
    usage_key: str = "usage"


MESSAGES, RESPONSES = Api("anthropic", "default"), Api("openai", "responses")
CHAT, GEMINI = Api("openai", "chat"), Api("google", "default", "usageMetadata")


class Meter:
    def __init__(self, api: Api, is_stream: bool) -> None:
        self.usage = Usage()
        self.model = ""
        self.terms: dict[str, str] = {}  # such as a faster service, which has its own prices
        self.is_final = False
        self._api, self._is_stream = api, is_stream
        self._reported: Json = {}
        self._held = bytearray()
        self._events = 0

    def feed(self, chunk: bytes) -> bool:
        """Take the next part of the answer, and return whether it had a count."""
        if len(self._held) > MOST_HELD_BYTES:
            self._held.clear()
        self._held += chunk
        if not self._is_stream or b"\n" not in chunk:
            return False
        *lines, self._held = self._held.split(b"\n")
        return sum(map(self._read_line, lines)) > 0

    def end(self) -> None:
        if self._is_stream:
            self._read_line(self._held)
        else:
            self._read(self._held)

    def estimate(self, request_bytes: int) -> None:
        """Fill in for an answer that was left before its count. An event is a token or more."""
        counts = self.counts()
        counts["input_tokens"] = counts["input_tokens"] or request_bytes // BYTES_PER_TOKEN
        counts["output_tokens"] = max(counts["output_tokens"], self._events)
        self.usage = Usage(**counts)

    def counts(self) -> dict[str, int]:
        """The input includes what was read from and written to a cache."""
        return {name: min(int(self.usage.reported_value(name)), MOST_TOKENS) for name in COUNTS}

    def _read_line(self, line: bytearray) -> bool:
        if not line.startswith(b"data:"):
            return False
        self._events += 1
        return b'"usage' in line and self._read(line[5:])

    def _read(self, text: bytearray) -> bool:
        # An answer that cannot be read is passed on all the same, and counted as incomplete.
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
            document = json.loads(text)
            events = document if isinstance(document, list) else [document]
            return sum(map(self._take, events)) > 0
        return False

    def _take(self, event: Json) -> bool:
        answer = event.get("message") or event.get("response") or event
        if not (given := answer.get(self._api.usage_key)):
            return False
        # A later count replaces an earlier one, and may leave out what has not changed.
        self._reported |= {name: value for name, value in given.items() if value is not None}
        self.usage = genai_prices.extract_usage(
            {self._api.usage_key: self._reported},
            provider_id=self._api.provider,
            api_flavor=self._api.flavor,
        ).usage
        self.model = str(answer.get("model") or answer.get("modelVersion") or self.model)
        said = answer | self._reported
        self.terms = {name: str(said[name]) for name in ("service_tier", "speed") if said.get(name)}
        goes_on = any("finishReason" not in each for each in event.get("candidates") or ())
        self.is_final = event.get("type") != "message_start" and not goes_on
        return True
