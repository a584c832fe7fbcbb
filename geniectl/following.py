"""Follow a task, also through a restart of the control plane."""

import json
import time
from collections.abc import Iterator
from typing import Any

import click

from fleet.store.db import DATABASE_AWAY, DatabaseDownError
from fleet.tasks.states import OPEN
from geniectl import output
from geniectl.client import call

Json = dict[str, Any]
POLL_SECONDS = 0.15
OUTAGE_SECONDS = 300


def until_it_ends(task: Json, quietly: bool = False) -> Json:
    """Wait until its turn has ended and its chore is done, and say what it waits for."""
    said = {"", task["detail"]}
    for now in _changes(task):
        for line in [
            now["detail"] if now["state"] in OPEN else "",
            *map(request_text, now["requests"]),
        ]:
            if line not in said and not quietly:
                said.add(line)
                output.note(line)
    return now


def print_log(task_id: str, follow: bool) -> None:
    """Print the events batch by batch, so that a long transcript needs no more memory."""
    task, cursor, printer = call("get_task", task=task_id), 0, _Printer()
    for _ in _changes(task) if follow else [task]:
        while batch := _patiently("list_task_events", task=task["id"], after=cursor):
            cursor = batch[-1]["id"]
            for event in batch:
                printer.show(event)
    printer.end()


def headline(task: Json) -> str:
    where = f" on {task['marquee']}" if task["marquee"] else ""
    return f"{task['id'][:8]}  {task['agent']}{where}: {task['state']}. {task['detail']}".strip()


def request_text(request: Json) -> str:
    how = "`task reply`" if request["kind"] == "question" else "`task approve` or `task deny`"
    return f"Request {request['id']} waits for {how}: {request['title']}\n{request['text']}".strip()


def _changes(task: Json) -> Iterator[Json]:
    yield task
    while task["state"] in OPEN or task["chore"]:
        time.sleep(POLL_SECONDS)
        now = _patiently("await_task", task=task["id"], seen=task["version"])
        if now["version"] != task["version"]:
            yield (task := _patiently("get_task", task=task["id"]))


def _patiently(operation: str, task: str, **arguments: Any) -> Any:
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return call(operation, task=task, **arguments)
        except DATABASE_AWAY as error:
            if time.monotonic() > deadline:
                raise DatabaseDownError(f"{error} The task {task[:8]} goes on.") from None
            time.sleep(1)


class _Printer:
    """Prints events as one JSON list, or as text in which streamed pieces run on."""

    def __init__(self) -> None:
        self._last_kind = ""
        self._calls: dict[str, str] = {}

    def show(self, event: Json) -> None:
        kind = event["kind"]
        if output.wants_json():
            click.echo(("," if self._last_kind else "[") + json.dumps(event))
        elif kind in ("text", "thought"):
            opening = "" if kind == self._last_kind else "\n" if kind == "text" else "\n(thinking) "
            click.echo(opening + event["text"], nl=False)
        elif text := self._text(event):
            click.echo(("\n" if self._last_kind else "") + text.strip())
        self._last_kind = kind

    def end(self) -> None:
        if output.wants_json():
            click.echo("]" if self._last_kind else "[]")

    def _text(self, event: Json) -> str:
        if event["kind"] == "tool":
            is_new = event["text"] and self._calls.get(event["key"]) != event["text"]
            self._calls = {event["key"]: event["text"]}
            begun = f"* {event['title']}\n{event['text']}\n" if is_new else ""
            is_over = event["status"] in ("completed", "failed")
            return begun + (f"({event['status']}) {event['output']}" if is_over else "")
        formats = {
            "prompt": "> {key}: {text}",
            "payload": "> The webhook's payload, which is not trusted:\n{text}",
            "answer": "> {key}: {status} ({title}) {output}",
            "end": "[{status}] {text}",
        }
        return formats.get(event["kind"], "[{text}]").format(**event)
