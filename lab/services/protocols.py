"""The four model APIs that the CLIs speak, as far as an echo and one tool call need them."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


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

    def stream(self, text: str, tool: str) -> Iterator[str]:
        """Say the text or, if one is named, call that tool."""
        raise NotImplementedError


class Messages(Protocol):
    def stream(self, text: str, tool: str) -> Iterator[str]:
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "scripted"}
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": text}
        if tool:
            block = {"type": "tool_use", "id": _id("toolu"), "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": "{}"}
        yield _typed("message_start", message={**message, "content": [], "usage": usage})
        yield _typed("content_block_start", index=0, content_block=block)
        yield _typed("content_block_delta", index=0, delta=delta)
        yield _typed("content_block_stop", index=0)
        yield _typed(
            "message_delta", delta={"stop_reason": "tool_use" if tool else "end_turn"}, usage=usage
        )
        yield _typed("message_stop")


class Responses(Protocol):
    turns_key = "input"

    def stream(self, text: str, tool: str) -> Iterator[str]:
        response = {"id": _id("resp"), "created_at": 0, "model": "scripted"}
        item: Json = {"id": _id("item"), "status": "completed"}
        if tool.startswith("mcp__"):  # Codex calls its MCP tools from JavaScript
            script = f"text(JSON.stringify(await tools.{tool}({{}})))"
            item |= {
                "type": "custom_tool_call",
                "call_id": _id("call"),
                "name": "exec",
                "input": script,
            }
        elif tool:
            item |= {
                "type": "function_call",
                "call_id": _id("call"),
                "name": tool,
                "arguments": "{}",
            }
        else:
            item |= {"type": "message", "role": "assistant", "content": []}
        yield _typed("response.created", response=response)
        yield _typed("response.output_item.added", output_index=0, item=item)
        if not tool:
            yield _typed(
                "response.output_text.delta", item_id=item["id"], output_index=0, delta=text
            )
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        yield _typed("response.output_item.done", output_index=0, item=item)
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        yield _typed("response.completed", response={**response, "usage": usage})


class ChatCompletions(Protocol):
    def stream(self, text: str, tool: str) -> Iterator[str]:
        chunk = {
            "id": _id("chat"),
            "object": "chat.completion.chunk",
            "created": 0,
            "model": "scripted",
        }
        call = {
            "index": 0,
            "id": _id("call"),
            "type": "function",
            "function": {"name": tool, "arguments": "{}"},
        }
        delta = {"role": "assistant", **({"tool_calls": [call]} if tool else {"content": text})}
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if tool else "stop"}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        yield _data({**chunk, "choices": [{"index": 0, "delta": delta}]})
        yield _data({**chunk, "choices": [ending], "usage": usage})
        yield "data: [DONE]\n\n"


class GenerateContent(Protocol):
    turns_key = "contents"

    def stream(self, text: str, tool: str) -> Iterator[str]:
        yield _data(
            self.whole({"functionCall": {"name": tool, "args": {}}} if tool else {"text": text})
        )

    @staticmethod
    def whole(part: Json) -> Json:
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
        return {"candidates": [candidate], "usageMetadata": usage}


BY_PATH_END = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":streamGenerateContent": GenerateContent(),
}
