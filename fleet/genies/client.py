"""The control plane's side of a Genie's own API."""

import base64
import hmac
import json
import secrets
import time
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field, ValidationError

from fleet.genies.probes import Endpoint
from fleet.settings import settings
from fleet.support import loop

TICKET_SECONDS = 120
UPDATE_THE_IMAGE = "Update it with `geniectl marquee images`, or build the Agent's own image again."
NEEDS_NEW_IMAGE = f"needs a newer runtime image. {UPDATE_THE_IMAGE}"
# How the runtime's notice begins.
CLI_IS_DOWN = "The CLI keeps exiting."
# What its notices say of the steps that are tried again at the next start.
UNPREPARED = (" was not cloned: ", "The setup script failed")
Amount = Annotated[int, Field(ge=0)]


class HeldLogin(BaseModel):
    id: str
    file: str | None


class Usage(BaseModel):
    cpu_percent: Amount | None = None
    memory_mb: Amount | None = None
    data_mb: Amount | None = None


class Activity(BaseModel):
    state: str
    seconds_since_open: float | None = None
    idle_seconds: float | None = None
    notices: list[str] = []
    token_expiries: dict[str, float] = {}
    open_turns: int | None = None
    unlisted_asks: Annotated[
        dict[UUID, Annotated[str, Field(max_length=2000)]], Field(max_length=50)
    ] = {}
    announces_terminal: bool = False  # whether its page tells the panel's that it has loaded
    has_workspace: bool = False

    @property
    def busy(self) -> bool:
        return self.state in ("busy", "waiting")

    @property
    def cli_is_down(self) -> bool:
        return any(notice.startswith(CLI_IS_DOWN) for notice in self.notices)

    @property
    def lacks_tasks(self) -> bool:
        return self.state != "silent" and self.open_turns is None

    @property
    def recently_open(self) -> bool:
        since = self.seconds_since_open
        return since is not None and 0 <= since < settings().recently_open_seconds


def ticket(password: str, origin: str, panel_session: str) -> str:
    """Make a ticket that signs one browser in to the Genie, from a page of that origin."""
    return _signed(password, "ticket", origin=origin, panel=panel_session)


def stream_ticket(password: str) -> str:
    """Make a ticket with which geniectl opens a shell, a command or a port."""
    return _signed(password, "stream")


def _signed(password: str, purpose: str, **claims: str) -> str:
    more = {"expires": time.time() + TICKET_SECONDS, "id": secrets.token_hex(8)}
    body = base64.b16encode(json.dumps(claims | more).encode()).decode()
    signature = hmac.new(password.encode(), f"{purpose}.{body}".encode(), "sha256").hexdigest()
    return f"{body}.{signature}"


async def ask_activity(endpoint: Endpoint, password: str) -> Activity:
    """Ask the Genie what it is doing. One that cannot say counts as idle and unopened."""
    try:
        _, content = await endpoint.send("GET", "/api/agent/status", bearer(password))
        return Activity.model_validate(json.loads(content))
    except (OSError, ValueError, RecursionError):
        return Activity(state="silent")


def activity(endpoint: Endpoint, password: str) -> Activity:
    return loop.run(ask_activity(endpoint, password))


def agrees_to_sleep(endpoint: Endpoint, password: str, idle_seconds: float) -> bool | None:
    """Have the Genie let nobody in any more, if it is that long idle. None means no answer."""
    answer = call(endpoint, password, "POST", "/api/agent/sleep", {"idle_seconds": idle_seconds})
    return None if answer is None or "agrees" not in answer else answer["agrees"] is True


def log(endpoint: Endpoint, password: str, container: str, lines: int) -> str | None:
    text = (call(endpoint, password, "GET", f"/api/agent/log/{container}/{lines}") or {}).get(
        "text"
    )
    return text.encode(errors="replace").decode() if isinstance(text, str) else None


def usage(endpoint: Endpoint, password: str) -> Usage | None:
    seconds = 2 * settings().probe_seconds + 2  # it measures for one, or until `du` is through
    try:
        return Usage.model_validate(
            call(endpoint, password, "GET", "/api/agent/usage", None, seconds)
        )
    except ValidationError:
        return None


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
    endpoint: Endpoint, password: str, method: str, path: str, body: Any = None, seconds: float = 0
) -> dict[str, Any] | None:
    """Make a call that is bounded in time and size. Return None without a proper answer."""
    content = None if body is None else json.dumps(body).encode()
    try:
        answer = json.loads(endpoint.exchange(method, path, bearer(password), content, seconds)[1])
    except (OSError, ValueError):
        return None
    return answer if isinstance(answer, dict) else None


def bearer(password: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {password}"}
