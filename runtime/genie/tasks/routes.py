"""The routes for tasks and asks. The server has checked the password."""

import re
from typing import Any

from aiohttp import web

from runtime.genie.tasks import records
from runtime.genie.tasks.approvals import MODES
from runtime.genie.tasks.desk import Desk
from runtime.genie.tasks.records import Json, TaskError, TurnFiles

ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
MOST_PROMPT_BYTES = 1024 * 1024
MOST_LISTED = 100


class Routes:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/agent/send-message", self.send_message),
            web.get("/api/tasks", self.listing),
            web.get("/api/tasks/{task}", self.show),
            web.post("/api/tasks/{task}/turns/{turn}", self.sync),
            web.post("/api/tasks/{task}/publish", self.publish),
            web.post("/api/tasks/{task}/discard", self.discard),
        ]

    async def send_message(self, request: web.Request) -> web.Response:
        text = (await _body(request)).get("text")
        if problem := _prompt_problem(text):
            return _refusal(problem)
        try:
            end = await self._desk.ask(str(text))
        except TaskError as error:
            return _refusal(str(error), 503)
        if end["state"] == "done":
            return web.json_response({"reply": end["reply"], "task": end["task"]})
        return _refusal(f"{end['detail']}\n{end['reply']}".strip(), 502, task=end["task"])

    async def listing(self, request: web.Request) -> web.Response:
        newest = sorted(records.turns(), key=_accepted_at, reverse=True)[:MOST_LISTED]
        return web.json_response([_summary(each, "state", "detail") for each in newest])

    async def show(self, request: web.Request) -> web.Response:
        if not (turns := records.turns(task_id=_id(request, "task"))):
            return _refusal("There is no such task.", 404)
        return web.json_response(_summary(max(turns, key=_accepted_at), "state", "detail", "reply"))

    async def sync(self, request: web.Request) -> web.Response:
        files, asked = TurnFiles(_id(request, "task"), _id(request, "turn")), await _body(request)
        if start := asked.get("start"):
            if problem := _prompt_problem(start.get("prompt")):
                return _refusal(problem)
            if start.get("approval", "") not in ("", *MODES):
                return _refusal(f"`approval` is one of {', '.join(MODES)}.")
            if not isinstance(start.get("budget", 0), int | float):
                return _refusal("`budget` is a number of dollars.")
        try:
            return web.json_response(await self._desk.sync(files, asked))
        except (TaskError, OSError) as error:
            return web.json_response({"refusal": str(error)})

    async def publish(self, request: web.Request) -> web.Response:
        body = str((await _body(request)).get("body", ""))
        return web.json_response(await self._desk.publish(_id(request, "task"), body))

    async def discard(self, request: web.Request) -> web.Response:
        return web.json_response(await self._desk.discard(_id(request, "task")))


async def _body(request: web.Request) -> Json:
    try:
        return dict(await request.json())
    except (ValueError, TypeError):
        return {}


def _id(request: web.Request, name: str) -> str:
    if not re.fullmatch(ID, request.match_info[name]):
        raise web.HTTPBadRequest(text=f"The id of a {name} is a UUID in lower case.")
    return request.match_info[name]


def _prompt_problem(text: Any) -> str:
    if not isinstance(text, str) or not text.strip():
        return 'Send JSON like {"text": "Hello"}.'
    is_long = len(text.encode(errors="replace")) > MOST_PROMPT_BYTES
    return "The prompt is larger than 1 MB." if is_long else ""


def _refusal(message: str, status: int = 400, **more: str) -> web.Response:
    return web.json_response({"error": message, **more}, status=status)


def _accepted_at(files: TurnFiles) -> float:
    return files.start.stat().st_mtime


def _summary(files: TurnFiles, *keys: str) -> Json:
    end = records.read(files.end) or {"state": "working"}
    return {"task": files.task_id, "at": _accepted_at(files)} | {k: end.get(k, "") for k in keys}
