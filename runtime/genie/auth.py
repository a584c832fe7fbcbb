"""Signed, expiring tokens. The Genie's password is the key, so they outlive a redeploy.

Each is signed for one purpose, and is no good for another.
"""

import base64
import hmac
import json
import secrets
import time
from collections.abc import Iterable
from typing import Any

from aiohttp import web

from runtime.genie import cli_settings, config

SESSION_SECONDS = 12 * 3600
TICKET_SECONDS = 60
# A deploy brings the list anew.
ENDED = config.SCRATCH / "ended-sessions.json"

Claims = dict[str, Any]


def bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


class Auth:
    def __init__(self, password: str, ended_panel_sessions: Iterable[str]) -> None:
        self._password = password.encode()
        self._spent_tickets: dict[str, float] = {}
        self._ended = {*ended_panel_sessions, *(cli_settings.read(ENDED) or {})}

    def is_password(self, attempt: str) -> bool:
        return hmac.compare_digest(attempt.encode(errors="replace"), self._password)

    def new_session(self, panel_session: str = "") -> str:
        """Sign a session. One that a panel's session opened ends with that one."""
        claims = {"expires": time.time() + SESSION_SECONDS, "panel": panel_session}
        return self.sign("session", claims)

    def is_session(self, token: str) -> bool:
        return self.claims("session", token) is not None

    def end(self, panel_sessions: Iterable[str]) -> None:
        self._ended.update(panel_sessions)
        cli_settings.write(ENDED, dict.fromkeys(self._ended))

    def redeem_ticket(self, ticket: str, origin: str) -> str | None:
        """Return a session for a panel's ticket."""
        claims = self.spend("ticket", ticket, origin)
        return self.new_session(claims.get("panel", "")) if claims else None

    def hand_on(self, session: Claims, purpose: str, **claims: Any) -> str:
        """Sign a ticket for something that is to end when the session does."""
        life = {"expires": time.time() + TICKET_SECONDS, "until": session["expires"]}
        return self.sign(purpose, session | life | claims | {"id": secrets.token_hex(8)})

    def spend(self, purpose: str, ticket: str, origin: str) -> Claims | None:
        """Return a ticket's claims: once, and only for the origin that it was made for."""
        claims = self.claims(purpose, ticket)
        if claims is None or claims["origin"] != origin or ticket in self._spent_tickets:
            return None
        unexpired = {old: end for old, end in self._spent_tickets.items() if end > time.time()}
        self._spent_tickets = unexpired | {ticket: claims["expires"]}
        return claims

    def sign(self, purpose: str, claims: Claims) -> str:
        body = base64.b16encode(json.dumps(claims).encode()).decode()
        return f"{body}.{self._signature(purpose, body)}"

    def claims(self, purpose: str, token: str) -> Claims | None:
        body, _, signature = token.partition(".")
        if not (token.isascii() and hmac.compare_digest(signature, self._signature(purpose, body))):
            return None
        claims: Claims = json.loads(base64.b16decode(body))
        is_over = claims["expires"] <= time.time() or claims.get("panel") in self._ended
        return None if is_over else claims

    def _signature(self, purpose: str, body: str) -> str:
        return hmac.new(self._password, f"{purpose}.{body}".encode(), "sha256").hexdigest()
