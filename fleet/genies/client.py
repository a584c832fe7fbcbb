"""The control plane's side of a Genie's own API."""

import base64
import contextlib
import hmac
import json
import secrets
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from fleet.errors import FleetError
from fleet.genies.probes import Endpoint, hang_up
from fleet.settings import MB, settings
from fleet.support import web

TICKET_SECONDS = 120
MOST_REPLY_BYTES = 16 * MB


class HeldLogin(BaseModel):
    id: str
    file: str | None


class Activity(BaseModel):
    state: str
    seconds_since_open: float | None = None
    notices: list[str] = []
    token_expiries: dict[str, float] = {}
    announces_terminal: bool = False  # whether its page tells the panel's that it has loaded

    @property
    def busy(self) -> bool:
        return self.state == "busy"

    @property
    def recently_open(self) -> bool:
        since = self.seconds_since_open
        return since is not None and 0 <= since < settings().recently_open_seconds


def ticket(password: str, origin: str, panel_session: str) -> str:
    """Make a ticket that signs one browser in to the Genie, from a page of that origin."""
    claims = {
        "origin": origin,
        "expires": time.time() + TICKET_SECONDS,
        "id": secrets.token_hex(8),
        "panel": panel_session,
    }
    body = base64.b16encode(json.dumps(claims).encode()).decode()
    signature = hmac.new(password.encode(), f"ticket.{body}".encode(), "sha256").hexdigest()
    return f"{body}.{signature}"


def ask(
    endpoint: Endpoint, password: str, text: str, give_up: Callable[[], bool] | None = None
) -> str:
    """Run one headless turn. Giving up closes the connection, which ends the turn."""
    try:
        status, content = _wait_for_reply(endpoint, password, text, give_up)
    except (OSError, HTTPException) as error:
        why = str(error) or "no reply in time"
        raise FleetError(f"{endpoint.url} did not answer: {why}") from None
    if len(content) > MOST_REPLY_BYTES:
        raise FleetError(f"The reply is larger than {MOST_REPLY_BYTES // MB} MB.")
    try:
        answer = dict(json.loads(content))
    except (ValueError, TypeError):
        raise FleetError(f"{endpoint.url} answered HTTP {status}.") from None
    if "reply" not in answer:
        raise FleetError(str(answer.get("error", "The Genie sent no reply.")))
    return str(answer["reply"])


def _wait_for_reply(
    endpoint: Endpoint, password: str, text: str, give_up: Callable[[], bool] | None
) -> tuple[int, bytes]:
    client = HTTPConnection(urlsplit(endpoint.url).netloc)
    client.sock = connection = web.within(2 * settings().probe_seconds, endpoint.connect)
    connection.settimeout(None)

    def converse() -> tuple[int, bytes]:
        headers = _bearer(password) | {"Content-Type": "application/json"}
        with contextlib.closing(client):
            client.request("POST", "/api/agent/send-message", json.dumps({"text": text}), headers)
            with client.getresponse() as response:
                return response.status, response.read(MOST_REPLY_BYTES + 1)

    try:
        return web.within(settings().ask_seconds, converse, give_up)
    finally:
        hang_up(connection)


def activity(endpoint: Endpoint, password: str) -> Activity:
    """Ask the Genie what it is doing. One that cannot say counts as idle and unopened."""
    try:
        return Activity.model_validate(call(endpoint, password, "GET", "/api/agent/status"))
    except ValidationError:
        return Activity(state="silent")


def held_login(endpoint: Endpoint, password: str) -> HeldLogin | None:
    try:
        return HeldLogin.model_validate(call(endpoint, password, "GET", "/api/agent/login"))
    except ValidationError:
        return None


def give_token(endpoint: Endpoint, password: str, name: str, token: str, expires: float) -> None:
    call(
        endpoint, password, "PUT", f"/api/agent/tokens/{name}", {"token": token, "expires": expires}
    )


def end_sessions(endpoint: Endpoint, password: str, panel_sessions: list[str]) -> bool:
    """End what these panel sessions opened in the Genie. Return whether it confirmed that."""
    body = {"panel_sessions": panel_sessions}
    return call(endpoint, password, "POST", "/api/agent/end-sessions", body) is not None


def call(
    endpoint: Endpoint, password: str, method: str, path: str, body: Any = None
) -> dict[str, Any] | None:
    """Make a call that is bounded in time and size. Return None without a proper answer."""
    content = None if body is None else json.dumps(body).encode()
    try:
        answer = json.loads(endpoint.exchange(method, path, _bearer(password), content)[1])
    except (OSError, ValueError):
        return None
    return answer if isinstance(answer, dict) else None


def _bearer(password: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {password}"}
