"""Signed, expiring tokens. The Genie's password is the key, so they outlive a redeploy."""

import base64
import hmac
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from runtime.genie import cli_settings

SESSION_SECONDS = 12 * 3600
# In the container's own layer, so that it outlives a restart. A deploy brings the list anew.
ENDED = Path("/tmp/genie/ended-sessions.json")


class Auth:
    def __init__(self, password: str, ended_panel_sessions: Iterable[str]) -> None:
        self._password = password.encode()
        self._spent_tickets: dict[str, float] = {}
        self._ended = {*ended_panel_sessions, *(cli_settings.read(ENDED) or {})}

    def is_password(self, attempt: str) -> bool:
        return hmac.compare_digest(attempt.encode(errors="replace"), self._password)

    def new_session(self, panel_session: str = "") -> str:
        """Sign a session. One that a panel's session opened ends with that one."""
        claims = json.dumps({"expires": time.time() + SESSION_SECONDS, "panel": panel_session})
        body = base64.b16encode(claims.encode()).decode()
        return f"{body}.{self._signature('session', body)}"

    def is_session(self, token: str) -> bool:
        return self._claims("session", token) is not None

    def end(self, panel_sessions: Iterable[str]) -> None:
        self._ended.update(panel_sessions)
        cli_settings.write(ENDED, dict.fromkeys(self._ended))

    def redeem_ticket(self, ticket: str, origin: str) -> str | None:
        """Return a session for a panel's ticket: once, and only on the page it was made for."""
        claims = self._claims("ticket", ticket)
        if claims is None or claims["origin"] != origin or ticket in self._spent_tickets:
            return None
        unexpired = {old: end for old, end in self._spent_tickets.items() if end > time.time()}
        self._spent_tickets = unexpired | {ticket: claims["expires"]}
        return self.new_session(claims.get("panel", ""))

    def _claims(self, purpose: str, token: str) -> dict[str, Any] | None:
        body, _, signature = token.partition(".")
        if not (token.isascii() and hmac.compare_digest(signature, self._signature(purpose, body))):
            return None
        claims: dict[str, Any] = json.loads(base64.b16decode(body))
        is_over = claims["expires"] <= time.time() or claims.get("panel") in self._ended
        return None if is_over else claims

    def _signature(self, purpose: str, body: str) -> str:
        return hmac.new(self._password, f"{purpose}.{body}".encode(), "sha256").hexdigest()
