"""The control plane's side of a Genie's own API."""

import base64
import hmac
import json
import secrets
import time
from dataclasses import dataclass
from typing import Any

import urllib3

from fleet import web
from fleet.errors import FleetError
from fleet.probes import Endpoint
from fleet.settings import settings

TICKET_SECONDS = 120
TURN_SECONDS = 3600


@dataclass(frozen=True)
class Activity:
    busy: bool = False
    seconds_since_open: float | None = None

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

    def read() -> Activity:
        with endpoint.request("GET", "/api/agent/status", headers=_bearer(password)) as response:
            status = json.loads(next(response.iter_content(1024 * 1024), b""))
        since = status["seconds_since_open"]
        return Activity(status["state"] == "busy", None if since is None else float(since))

    try:
        return web.within(2 * settings().probe_seconds, read)
    except (OSError, ValueError, KeyError, TypeError, urllib3.exceptions.HTTPError):
        return Activity()


def _bearer(password: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {password}"}
