"""The Agent Client Protocol, version 1. Only this module and acp_texts.py know its messages.

A provider's `launch` has its recipe as `acp`: the agent's `command` and `env`, the `meta` of its
sessions, its modes for `asking` and `unattended` tasks, whether it may ask `questions`, and a
`title` for its sessions.
"""

import asyncio
import contextlib
import json
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acp.connection import Connection
from acp.exceptions import RequestError

from runtime.genie.tasks import acp_texts, processes
from runtime.genie.tasks.approvals import Approvals
from runtime.genie.tasks.records import Json, TaskError
from runtime.genie.tasks.transcript import MOST_EVENT_CHARACTERS, Transcript

START_SECONDS = 180
PARTING_SECONDS = 3
MOST_LINE_BYTES = 8_000_000
STOP_REASONS = {
    "max_tokens": "The model reached its limit of tokens.",
    "max_turn_requests": "The CLI reached its limit of model calls for one turn.",
    "refusal": "The model refused to go on.",
}
TEXT_KINDS = {"agent_message_chunk": "text", "agent_thought_chunk": "thought"}


class _Lines:
    """The library's own transport would read a line of any length into memory."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._in, self._out = process.stdin, process.stdout

    async def send(self, message: Json) -> None:
        self._in.write(json.dumps(message).encode() + b"\n")
        await self._in.drain()

    async def receive(self) -> Json | None:
        while not self._out.at_eof():
            await asyncio.sleep(0)  # lets the last message be handled first
            line = await self._start_of_a_line()
            if len(line) == MOST_LINE_BYTES and b'"session/update"' not in line[:1000]:
                return None  # the agent would wait for ever for the answer to it
            with contextlib.suppress(ValueError):  # it is cut, or no JSON
                if isinstance(message := json.loads(line), dict):
                    return message
        return None

    async def _start_of_a_line(self) -> bytearray:
        line = bytearray()
        while True:
            try:
                part = await self._out.readuntil()
            except asyncio.LimitOverrunError as error:
                part = await self._out.readexactly(error.consumed)
            except asyncio.IncompleteReadError:
                return line
            line += part[: MOST_LINE_BYTES - len(line)]
            if part.endswith(b"\n"):
                return line

    async def close(self) -> None:
        self._in.close()


class Conversation:
    def __init__(
        self, process: Process, recipe: Json, folder: Path, into: Transcript, approvals: Approvals
    ) -> None:
        self._recipe, self._folder = recipe, folder
        self._transcript, self._approvals = into, approvals
        self._connection = Connection(self._handle, _Lines(process))
        self._session = ""
        self._is_prompted = False  # before that, the agent only replays what is recorded already
        self._has_failed = False
        self._calls: dict[str, Json] = {}

    async def begin(self, earlier_session: str) -> str:
        """Continue that conversation or, if the CLI does not have it, begin one. Return its id."""
        capabilities: Json = {"elicitation": {"form": {}}} if self._recipe.get("questions") else {}
        await self._ask("initialize", protocolVersion=1, clientCapabilities=capabilities)
        place = {"cwd": str(self._folder), "mcpServers": [], "_meta": self._recipe.get("meta", {})}
        if earlier_session:
            with contextlib.suppress(RequestError):
                await self._ask("session/load", sessionId=earlier_session, **place)
                self._session = earlier_session
        if not self._session:
            self._session = (await self._ask("session/new", **place))["sessionId"]
        # After a load too: an adapter's own choice of mode may ask nobody.
        mode = self._recipe["unattended" if self._approvals.mode == "unattended" else "asking"]
        await self._ask("session/set_mode", sessionId=self._session, modeId=mode)
        if "title" in self._recipe:
            await self._ask(
                "session/set_title", sessionId=self._session, title=self._recipe["title"]
            )
        return self._session

    async def prompt(self, texts: Sequence[str]) -> None:
        """Run a turn. A denial's note breaks it off, and is the next thing that the model hears."""
        self._is_prompted, self._has_failed = True, False
        while texts:
            try:
                reason = await self._until_it_stops(texts)
            except RequestError as error:
                raise _failure(error) from None
            texts = self._approvals.take_notes()
        if self._has_failed:
            raise TaskError(f"The CLI failed: {self._transcript.reply()[-2000:]}".strip())
        if reason in STOP_REASONS:
            raise TaskError(STOP_REASONS[reason])

    async def close(self) -> None:
        await self._connection.close()

    async def _until_it_stops(self, texts: Sequence[str]) -> str:
        blocks = [{"type": "text", "text": text} for text in texts]
        asked = {"sessionId": self._session, "prompt": blocks}
        turn = asyncio.create_task(self._connection.send_request("session/prompt", asked))
        noted = asyncio.create_task(self._approvals.has_notes.wait())
        try:
            await asyncio.wait([turn, noted], return_when=asyncio.FIRST_COMPLETED)
            if not turn.done():
                await self._break_off()
            return str((await asyncio.shield(turn))["stopReason"])
        except asyncio.CancelledError:
            with contextlib.suppress(ConnectionError, RequestError, TimeoutError):
                await self._break_off()
                await asyncio.wait_for(turn, PARTING_SECONDS)
            raise
        finally:
            noted.cancel()

    async def _break_off(self) -> None:
        await self._connection.send_notification("session/cancel", {"sessionId": self._session})
        self._approvals.withdraw_all()

    async def _ask(self, method: str, **params: Any) -> Json:
        try:
            async with asyncio.timeout(START_SECONDS):
                return dict(await self._connection.send_request(method, params) or {})
        except TimeoutError:
            raise TaskError(f"The CLI did not answer {method} in {START_SECONDS} s.") from None

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        if method == "session/request_permission":
            return {"outcome": await self._permission(params)}
        if method == "elicitation/create":
            answer = await self._approvals.question(acp_texts.question(params))
            fields = acp_texts.answer_fields(params, answer) if answer else None
            return {"action": "accept", "content": fields} if fields else {"action": "decline"}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._is_prompted:
            self._record(params["update"])
        return None

    async def _permission(self, params: Json) -> Json:
        call = self._merged(params["toolCall"])
        allowed = await self._approvals.decide(acp_texts.action(call, self._folder))
        # Never "always": the CLI would write that into its settings, for other tasks too.
        kind = {True: "allow_once", False: "reject_once", None: ""}[allowed]
        for option in params["options"]:
            if option["kind"] == kind:
                return {"outcome": "selected", "optionId": option["optionId"]}
        return {"outcome": "cancelled"}

    def _record(self, update: Json) -> None:
        kind = update["sessionUpdate"]
        if kind in TEXT_KINDS:
            self._transcript.say(TEXT_KINDS[kind], acp_texts.content(update["content"]))
        elif kind in ("tool_call", "tool_call_update"):
            self._record_call(update)
        elif kind == "plan":
            plan = acp_texts.plan(update["entries"])
            self._transcript.add("tool", key="plan", title="Plan", text=plan, status="completed")
        elif kind == "session_info_update" and (state := acp_texts.thread_state(update)):
            # Codex's adapter says a model's error as a message, and ends the turn as usual.
            self._has_failed = state == "systemError" or (self._has_failed and state == "idle")

    def _record_call(self, update: Json) -> None:
        before = self._calls.get(update["toolCallId"], {})
        call = self._merged(update)
        if not before:
            self._transcript.end_message()
        status, output = call.get("status", "pending"), ""
        # Output is recorded only whole, since a part of it could end in a part of a secret.
        if status in ("completed", "failed"):
            output = acp_texts.output(self._calls.pop(call["toolCallId"]))
        elif all(
            before.get(key) == call.get(key) for key in ("title", "status", "rawInput", "edits")
        ):
            return
        action = acp_texts.action(call, self._folder)
        self._transcript.add(
            "tool",
            key=call["toolCallId"],
            title=action.title,
            text=action.exactly,
            status=status,
            output=output,
        )

    def _merged(self, update: Json) -> Json:
        given = {key: value for key, value in update.items() if value not in (None, [], "")}
        key, printed = update["toolCallId"], acp_texts.printed(update)
        before = self._calls.get(key, {})
        call = self._calls[key] = before | given
        # A later update replaces the content, and one agent streams a command's output apart.
        call["edits"] = acp_texts.edits(update) or before.get("edits", [])
        call["printed"] = before.get("printed", "")
        if len(call["printed"]) < 2 * MOST_EVENT_CHARACTERS:
            call["printed"] += printed
        return call


def _failure(error: RequestError) -> TaskError:
    details = json.dumps(error.data, ensure_ascii=False) if error.data else ""
    return TaskError(f"The CLI failed: {error} {details}".strip())


@contextlib.asynccontextmanager
async def conversation(
    recipe: Json,
    folder: Path,
    environment: Mapping[str, str],
    into: Transcript,
    approvals: Approvals,
) -> AsyncIterator[Conversation]:
    """Start the provider's agent. When the block ends, nothing that it started is left running."""
    environment = {**environment, **recipe.get("env", {})}
    async with processes.started(recipe["command"], folder, environment) as process:
        assert process.stderr
        errors = asyncio.create_task(processes.tail(process.stderr))
        talk = Conversation(process, recipe, folder, into, approvals)
        try:
            yield talk
        except RequestError as error:
            raise _failure(error) from None
        except ConnectionError:
            await asyncio.wait([errors], timeout=PARTING_SECONDS)
            said = errors.result() if errors.done() else ""
            raise TaskError(f"The CLI ended in the middle of its turn. {said}".strip()) from None
        finally:
            await talk.close()
            await asyncio.wait([errors], timeout=PARTING_SECONDS)  # it saves its conversation
