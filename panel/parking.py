"""Hold the connections of clients that wait for a task, with one thread for all of them.

A request's socket is taken from gunicorn, whose thread is then free for the next request.
"""

import contextlib
import json
import logging
import os
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from uuid import UUID

from flask import request
from flask.typing import ResponseReturnValue

from fleet.errors import BusyError
from fleet.settings import settings
from fleet.store import tasks, transcripts
from fleet.store.db import DATABASE_AWAY, Db, transaction
from fleet.tasks.states import OPEN, State

LOOK_SECONDS = 0.1
FOLLOW_SECONDS = 25  # less than a proxy's usual patience
SEND_SECONDS = 10

Answer = tuple[int, dict[str, Any]]
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Client:
    connection: socket.socket
    task_id: UUID
    until: float
    seen: int | None  # the version that a follower has; None for the caller of an ask


_clients: set[_Client] = set()
_lock = threading.Lock()
_senders = ThreadPoolExecutor(8)  # so that a client that does not read holds up no other


def check_room_for_an_ask() -> None:
    if not _has_room(None):
        raise BusyError("Too many callers are waiting for a reply. Try again, or do not wait.")


def until_replied(task_id: UUID) -> ResponseReturnValue:
    _park(task_id, settings().ask_seconds, None)
    return {"text": "", "task": task_id}, 202


def until_changed(task_id: UUID, version: int, seen: int | None) -> ResponseReturnValue:
    """Answer with the task's version: at once if it is news, or if there is no room to wait."""
    if version == seen and _has_room(seen):
        _park(task_id, FOLLOW_SECONDS, seen)
    return {"task": task_id, "version": version}


def _has_room(seen: int | None) -> bool:
    with _lock:
        waiting = Counter(client.seen is None for client in _clients)
    return waiting[seen is None] < settings().waiting_asks


def _park(task_id: UUID, seconds: float, seen: int | None) -> None:
    """Take the connection, so that what the view returns goes nowhere. Only gunicorn lends it."""
    if (theirs := request.environ.get("gunicorn.socket")) is None:
        return
    request.get_data()  # unread, it would look like a client that is still there
    client = _Client(theirs.dup(), task_id, time.monotonic() + seconds, seen)
    # Gunicorn takes this for a client that has left, and moves on without a word.
    with socket.socket(socket.AF_UNIX) as unconnected:
        os.dup2(unconnected.fileno(), theirs.fileno(), inheritable=False)
    with _lock:
        if not _clients:
            threading.Thread(target=_attend, daemon=True).start()
        _clients.add(client)


def _attend() -> None:
    while True:
        time.sleep(LOOK_SECONDS)
        with _lock:
            waiting = list(_clients)
        over: dict[_Client, Answer | None] = dict.fromkeys(filter(_has_left, waiting))
        try:
            over = _answers(waiting) | over
        except DATABASE_AWAY:
            time.sleep(1)
        except Exception:
            log.exception("The waiting clients could not be looked after")
        over = {each: _in_vain(each) for each in waiting if each.until < time.monotonic()} | over
        for client, answer in over.items():
            _senders.submit(_send, client.connection, answer)
        with _lock:
            _clients.difference_update(over)
            if not _clients:
                return


def _answers(waiting: list[_Client]) -> dict[_Client, Answer | None]:
    with transaction() as db:
        known = tasks.versions(db, {client.task_id for client in waiting})
        found = {client: _answer(db, client, known.get(client.task_id)) for client in waiting}
    return {client: answer for client, answer in found.items() if answer}


def _answer(db: Db, client: _Client, known: tuple[int, State] | None) -> Answer | None:
    if known is None:
        return 404, {"error": "That task does not exist any more."}
    version, state = known
    if client.seen is not None:
        return (
            (200, {"task": client.task_id, "version": version}) if version != client.seen else None
        )
    if state in OPEN:
        return None
    reply = {"text": transcripts.result(db, client.task_id).reply, "task": client.task_id}
    if state == "done":
        return 200, reply
    return 400, reply | {"error": tasks.get(db, client.task_id).detail}


def _in_vain(client: _Client) -> Answer:
    if client.seen is not None:
        return 200, {"task": client.task_id, "version": client.seen}
    error = "There is no reply yet. The turn goes on, and its task will have the reply."
    return 400, {"error": error, "task": client.task_id}


def _has_left(client: _Client) -> bool:
    try:
        return not client.connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


def _send(connection: socket.socket, answer: Answer | None) -> None:
    with connection, contextlib.suppress(OSError):
        if answer:
            status, body = HTTPStatus(answer[0]), json.dumps(answer[1], default=str).encode()
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nCache-Control: no-store\r\n"
                "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n"
            )
            connection.settimeout(SEND_SECONDS)
            connection.sendall(head.encode() + body)
