"""Relay a provider's login between its container and the browser."""

import contextlib
import json
from dataclasses import asdict
from typing import Any
from uuid import UUID

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from flask_sock import Sock

from fleet.access.policy import Right
from fleet.errors import FleetError
from jobs.actions import logins
from jobs.queries import waiting_rooms
from panel import forms
from panel.login import actor, needs
from panel.replies import done

pages = Blueprint("logins", __name__, url_prefix="/agents/<uuid:agent_id>")


@pages.post("/login-file")
@needs(Right.EDIT)
def paste(agent_id: UUID) -> ResponseReturnValue:
    marquee_id = forms.chosen_id("marquee")
    logins.store(actor(), agent_id, marquee_id, request.form["file"].lstrip("\ufeff"))
    return done("Logged in.", "agents.show", agent_id=agent_id)


@needs(Right.EDIT)
def broker(socket: Any, agent_id: UUID, marquee_id: UUID) -> None:
    """Send the login's progress, and take a code as text. Closing the socket cancels it."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(waiting_rooms.LOGINS.place(actor().user_id))
            attempt = logins.Broker(actor(), logins.begin(actor(), agent_id, marquee_id))
            stack.callback(attempt.close)
            _relay(socket, attempt)
        except FleetError as error:
            socket.send(json.dumps(asdict(logins.Progress("failed", detail=str(error)))))


def _relay(socket: Any, attempt: logins.Broker) -> None:
    sent = None
    while sent is None or sent.state not in logins.ENDINGS:
        if code := socket.receive(timeout=0.3):
            attempt.send_code(str(code)[:4096])
            sent = None
        if (progress := attempt.poll()) != sent:
            socket.send(json.dumps(asdict(sent := progress)))


Sock().route("/login/<uuid:marquee_id>", bp=pages)(broker)
