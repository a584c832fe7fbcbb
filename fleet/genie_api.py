"""The control plane's side of a Genie's own API."""

import base64
import hmac
import json
import secrets
import time
from typing import Any

from pydantic import BaseModel, ValidationError

from fleet import web
from fleet.errors import FleetError
from fleet.probes import Endpoint
from fleet.settings import settings

TICKET_SECONDS = 120
TURN_SECONDS = 3600


class HeldLogin(BaseModel):
    id: str
    file: str | None


class Activity(BaseModel):
    state: str
    seconds_since_open: float | None = None
    notices: list[str] = []
    token_expiries: dict[str, float] = {}

    @property
    def busy(self) -> bool:
        return self.state == "busy"

    @property
    def recently_open(self) -> bool:
        since = self.seconds_since_open
        return since is not None and 0 <= since < settings().recently_open_seconds


def ticket(password: str, origin: str) -> str:
    """Signs one browser in to the Genie, from a page of that origin, without the password."""
    claims = {"origin": origin, "expires": time.time() + TICKET_SECONDS, "id": secrets.token_hex(8)}
    body = base64.b16encode(json.dumps(claims).encode()).decode()
    signature = hmac.new(password.encode(), f"ticket.{body}".encode(), "sha256").hexdigest()
    return f"{body}.{signature}"


def ask(endpoint: Endpoint, password: str, text: str) -> str:
    try:
        with endpoint.request(
            "POST",
            "/api/agent/send-message",
            read_seconds=TURN_SECONDS,
            headers=_bearer(password),
            json={"text": text},
        ) as response:
            if not response.headers.get("Content-Type", "").startswith("application/json"):
                raise FleetError(f"{endpoint.url} answered HTTP {response.status_code}.")
            answer: dict[str, Any] = response.json()
    except OSError as error:
        raise FleetError(f"{endpoint.url} did not answer: {web.causes(error)[-1]}") from None
    if "reply" not in answer:
        raise FleetError(str(answer.get("error", "The Genie sent no reply.")))
    return str(answer["reply"])


def activity(endpoint: Endpoint, password: str) -> Activity:
    """A Genie that cannot say counts as idle and unopened."""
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


def call(
    endpoint: Endpoint, password: str, method: str, path: str, body: Any = None
) -> dict[str, Any] | None:
    """A quick call, bounded in time and size. None if it had no proper answer."""
    content = None if body is None else json.dumps(body).encode()
    try:
        answer = json.loads(endpoint.exchange(method, path, _bearer(password), content)[1])
    except (OSError, ValueError):
        return None
    return answer if isinstance(answer, dict) else None


def _bearer(password: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {password}"}
