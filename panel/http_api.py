"""Serve the API, the routines' webhooks, the metrics and the health checks over HTTP.

These routes take a bearer token or a signature, and never the browser's session.
"""

import functools
from dataclasses import asdict
from typing import Any
from uuid import UUID

from flask import Blueprint, Response, abort, jsonify, request
from flask.typing import ResponseReturnValue
from redis import RedisError

from api import OPERATIONS, openapi
from api.operation import Operation
from fleet.access.policy import Actor, Right, Scope
from fleet.settings import MB, settings
from fleet.store import marquees, tokens
from fleet.store.db import transaction
from jobs.queue import queues
from jobs.routines import webhooks
from panel import metrics, parking
from panel.security import csrf

pages = Blueprint("api", __name__)
csrf.exempt(pages)
UPLOADS = ("add_agent", "change_agent", "apply_fleet")
PROMPTS = ("run_task", "reply_to_task", "ask_genie")


@pages.get("/healthz")
def alive() -> ResponseReturnValue:
    return {"status": "ok"}


@pages.get("/readyz")
def ready() -> ResponseReturnValue:
    with transaction() as db:
        db.execute("SELECT FROM installation")
    try:
        queues.redis().ping()
    except RedisError:
        abort(503, "Redis does not answer.")
    return {"status": "ok"}


@pages.get("/metrics")
def prometheus() -> ResponseReturnValue:
    _bearer().require(Right.MONITOR)
    return Response(metrics.render(), content_type=metrics.CONTENT_TYPE)


@pages.get("/api/openapi.json")
def contract() -> ResponseReturnValue:
    _bearer()
    return openapi.document()


@pages.post("/hooks/<uuid:routine_id>")
def webhook(routine_id: UUID) -> ResponseReturnValue:
    request.max_content_length = 2 * MB
    signature, kind = (
        request.headers.get(n, "") for n in ("X-Hub-Signature-256", "X-GitHub-Event")
    )
    receipt = webhooks.receive(routine_id, request.get_data(), signature, kind)
    return asdict(receipt), 202 if receipt.result == "accepted" else 200


def _serve(operation: Operation, **in_path: str) -> ResponseReturnValue:
    reporting = operation.name == "report_infrastructure"
    actor = _bearer(in_path["marquee"] if reporting else "")
    actor.require_any(*operation.rights)  # before a large body is read
    arguments: Any = request.args.to_dict()
    if operation.has_body:
        # Base64 makes files a third larger, and JSON's escapes a prompt up to six times.
        most = 8 * MB if operation.name in PROMPTS else 2 * MB
        most = 2 * settings().max_total_file_bytes if operation.name in UPLOADS else most
        request.max_content_length = most
        arguments = request.get_json(force=True, silent=True) if request.get_data() else {}
    if not isinstance(arguments, dict):
        abort(400, "Send a JSON object.")
    return _answer(operation, actor, arguments | in_path)


def _answer(operation: Operation, actor: Actor, arguments: dict[str, Any]) -> ResponseReturnValue:
    """Carry out the operation. Two of them go on to wait for their task."""
    if operation.name == "ask_genie" and operation.checked(arguments)["wait"]:
        parking.check_room_for_an_ask()
        return parking.until_replied(UUID(operation.call(actor, arguments)["task"]))
    result = operation.call(actor, arguments)
    if operation.name == "await_task":
        seen = operation.checked(arguments)["seen"]
        return parking.until_changed(UUID(result["task"]), result["version"], seen)
    return jsonify(result)


def _bearer(or_reporter_of: str = "") -> Actor:
    secret = (request.authorization and request.authorization.token) or ""
    with transaction() as db:
        actor = tokens.bearer(db, secret)
        marquee = marquees.by_report_token(db, secret) if or_reporter_of else None
    if marquee and marquee.name.lower() == or_reporter_of.lower():
        return Actor("infrastructure", "admin", scope=Scope(rights=frozenset([Right.MARQUEES])))
    return actor or abort(401, "Send an API token as a bearer token.")


for _each in OPERATIONS.values():
    pages.add_url_rule(
        "/api" + _each.path.replace("{", "<").replace("}", ">"),
        _each.name,
        functools.partial(_serve, _each),
        methods=[_each.method],
    )
