"""The four model APIs that the CLIs speak, as far as text and tool calls need them."""

import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from lab.services.script import Call

Json = dict[str, Any]
# What every call reports.
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100
ALL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS
# Of those, when it is told to use its cache.
CACHED_TOKENS, THOUGHT_TOKENS = 600, 30


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _typed(kind: str, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _data(value: Any) -> str:
    return f"data: {json.dumps(value)}\n\n"


class Protocol:
    turns_key = "messages"

    def __init__(self, body: Json, model: str, cached: int) -> None:
        self.body, self.model, self.cached = body, model, cached

    @classmethod
    def turns(cls, body: Json) -> list[Json]:
        return list(body[cls.turns_key])

    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        """Say the text piece by piece or, if there is one, make that call."""
        raise NotImplementedError


class Messages(Protocol):
    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        # Here alone the input leaves the cached tokens out.
        usage = {"input_tokens": INPUT_TOKENS - self.cached, "output_tokens": 1}
        usage["cache_read_input_tokens"] = self.cached
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": self.model}
        block: Json = {"type": "text", "text": ""}
        deltas: Iterable[Json] = ({"type": "text_delta", "text": piece} for piece in pieces)
        if call:
            block = {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}]
        yield _typed("message_start", message={**message, "content": [], "usage": usage})
        yield _typed("content_block_start", index=0, content_block=block)
        for delta in deltas:
            yield _typed("content_block_delta", index=0, delta=delta)
        yield _typed("content_block_stop", index=0)
        ending = {"stop_reason": "tool_use" if call else "end_turn"}
        yield _typed("message_delta", delta=ending, usage={"output_tokens": OUTPUT_TOKENS})
        yield _typed("message_stop")


class Responses(Protocol):
    turns_key = "input"

    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        response = {"id": _id("resp"), "created_at": 0, "model": self.model}
        item: Json = {"id": _id("item"), "status": "completed"}
        if call is None:
            item |= {"type": "message", "role": "assistant", "content": []}
        else:
            item |= {"call_id": _id("call"), "name": call.name}
            if isinstance(call.arguments, str):
                item |= {"type": "custom_tool_call", "input": call.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
        yield _typed("response.created", response=response)
        yield _typed("response.output_item.added", output_index=0, item=item)
        if call is None:
            text = ""
            for piece in pieces:
                text += piece
                yield _typed(
                    "response.output_text.delta", item_id=item["id"], output_index=0, delta=piece
                )
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        yield _typed("response.output_item.done", output_index=0, item=item)
        usage = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": self.cached},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": ALL_TOKENS,
        }
        yield _typed("response.completed", response={**response, "usage": usage})


class ChatCompletions(Protocol):
    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        chunk = {
            "id": _id("chat"),
            "object": "chat.completion.chunk",
            "created": 0,
            "model": self.model,
        }
        deltas: Iterable[Json] = ({"content": piece} for piece in pieces)
        if call:
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            called = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            deltas = [{"tool_calls": [called]}]
        for delta in deltas:
            yield _data(
                {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
            )
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": self.cached},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": ALL_TOKENS,
        }
        yield _data({**chunk, "choices": [ending]})
        if self.body.get("stream_options", {}).get("include_usage"):
            yield _data({**chunk, "choices": [], "usage": usage})
        yield "data: [DONE]\n\n"


class GenerateContent(Protocol):
    turns_key = "contents"

    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        if call:
            yield _data(self.whole({"functionCall": {"name": call.name, "args": call.arguments}}))
            return
        for piece in pieces:
            yield _data(
                {"candidates": [{"content": {"role": "model", "parts": [{"text": piece}]}}]}
            )
        yield _data(self.whole({"text": ""}))

    def whole(self, part: Json) -> Json:
        thoughts = THOUGHT_TOKENS if self.cached else 0  # they are counted apart from the output
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": self.cached,
            "candidatesTokenCount": OUTPUT_TOKENS - thoughts,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": ALL_TOKENS,
        }
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": self.model}


BY_PATH_END: dict[str, type[Protocol]] = {
    "/messages": Messages,
    "/responses": Responses,
    "/chat/completions": ChatCompletions,
    ":streamGenerateContent": GenerateContent,
}
