"""Signed, expiring tokens. The Genie's password is the key, so they outlive a redeploy."""

import base64
import hmac
import json
import time
from typing import Any

SESSION_SECONDS = 12 * 3600


class Auth:
    def __init__(self, password: str) -> None:
        self._password = password.encode()
        self._spent_tickets: dict[str, float] = {}

    def is_password(self, attempt: str) -> bool:
        return hmac.compare_digest(attempt.encode(errors="replace"), self._password)

    def new_session(self) -> str:
        claims = json.dumps({"expires": time.time() + SESSION_SECONDS})
        body = base64.b16encode(claims.encode()).decode()
        return f"{body}.{self._signature('session', body)}"

    def is_session(self, token: str) -> bool:
        return self._claims("session", token) is not None

    def redeem_ticket(self, ticket: str, origin: str) -> bool:
        """A panel's ticket signs in once, and only from the page that it was made for."""
        claims = self._claims("ticket", ticket)
        if claims is None or claims["origin"] != origin or ticket in self._spent_tickets:
            return False
        unexpired = {old: end for old, end in self._spent_tickets.items() if end > time.time()}
        self._spent_tickets = unexpired | {ticket: claims["expires"]}
        return True

    def _claims(self, purpose: str, token: str) -> dict[str, Any] | None:
        body, _, signature = token.partition(".")
        if not (token.isascii() and hmac.compare_digest(signature, self._signature(purpose, body))):
            return None
        claims: dict[str, Any] = json.loads(base64.b16decode(body))
        return claims if claims["expires"] > time.time() else None

    def _signature(self, purpose: str, body: str) -> str:
        return hmac.new(self._password, f"{purpose}.{body}".encode(), "sha256").hexdigest()
