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


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def _typed(kind: str, **fields: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _data(value: Any) -> str:
    return f"data: {json.dumps(value)}\n\n"


class Protocol:
    turns_key = "messages"

    def turns(self, body: Json) -> list[Json]:
        return list(body[self.turns_key])

    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        """Say the text piece by piece or, if there is one, make that call."""
        raise NotImplementedError


class Messages(Protocol):
    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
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
        yield _typed(
            "message_delta", delta={"stop_reason": "tool_use" if call else "end_turn"}, usage=usage
        )
        yield _typed("message_stop")


class Responses(Protocol):
    turns_key = "input"

    def stream(self, pieces: Iterable[str], call: Call | None) -> Iterator[str]:
        response = {"id": _id("resp"), "created_at": 0, "model": "scripted"}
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
            "model": "scripted",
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
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": ALL_TOKENS,
        }
        yield _data({**chunk, "choices": [ending], "usage": usage})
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

    @staticmethod
    def whole(part: Json) -> Json:
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": ALL_TOKENS,
        }
        return {"candidates": [candidate], "usageMetadata": usage}


BY_PATH_END = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":streamGenerateContent": GenerateContent(),
}
