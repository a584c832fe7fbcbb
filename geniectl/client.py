"""Call the API's operations: in this process, or on the panel that GENIE_PANEL_URL names."""

import ipaddress
import os
import ssl
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from api import OPERATIONS
from api.operation import Operation
from fleet import errors
from fleet.access.policy import Actor
from fleet.errors import FleetError
from fleet.settings import settings
from fleet.store import tokens
from fleet.store.db import DatabaseDownError, transaction
from fleet.support import texts, web

_BY_STATUS = {
    **dict.fromkeys((401, 403), errors.ForbiddenError),
    404: errors.NotFoundError,
    **dict.fromkeys((502, 503, 504), DatabaseDownError),
}


def call(operation: str, /, **arguments: Any) -> Any:
    given = {name: value for name, value in arguments.items() if value is not None}
    if settings().panel_url:
        return _over_http(OPERATIONS[operation], given)
    return OPERATIONS[operation].call(local_actor(), given)


def call_under_the_token(operation: str, /, **arguments: Any) -> Any:
    """Like `call`, but a token limits it on the control plane's machine too."""
    if settings().panel_url or not (token := settings().token.strip()):
        return call(operation, **arguments)
    with transaction() as db:
        actor = tokens.bearer(db, token)
    if actor is None:
        raise errors.ForbiddenError("GENIE_TOKEN is no API token of this control plane.")
    return OPERATIONS[operation].call(actor, arguments)


def local_actor() -> Actor:
    """Return an admin, which is what anyone is who can read the database and its keys."""
    if settings().panel_url:
        raise FleetError("This runs only on the control plane's machine. Unset GENIE_PANEL_URL.")
    return Actor(f"geniectl:{os.environ.get('USER') or os.getuid()}", "admin")


def _over_http(operation: Operation, arguments: dict[str, Any]) -> Any:
    panel = settings().panel_url.rstrip("/")
    in_path = {name: quote(str(arguments.pop(name)), safe="") for name in operation.path_names}
    url = f"{panel}/api{operation.path.format(**in_path)}"
    if not operation.has_body and arguments:
        url += f"?{urlencode(arguments)}"
    ca_file = settings().panel_ca_file
    try:
        with web.request(
            operation.method,
            url,
            timeout=(10, settings().ask_seconds + 60 if operation.has_body else 120),
            trust=ssl.create_default_context(cadata=texts.read_text(ca_file) if ca_file else None),
            headers={"Authorization": f"Bearer {_token(panel)}"},
            json=arguments if operation.has_body else None,
        ) as response:
            is_json = response.headers.get("Content-Type", "").startswith("application/json")
            answer = response.json() if is_json else None
    except OSError as error:
        raise DatabaseDownError(f"{panel} did not answer: {web.causes(error)[-1]}") from None
    if response.status_code == 200 and is_json:
        return answer
    if not isinstance(answer, dict):
        status = response.status_code
        kind = DatabaseDownError if status >= 502 else FleetError
        raise kind(f"{panel} answered HTTP {status}, and not as a panel does.")
    refuse = _BY_STATUS.get(response.status_code, FleetError)
    raise refuse(str(answer.get("error")), *answer.get("where", ()))


def _token(panel: str) -> str:
    url = urlsplit(panel)
    try:
        on_loopback = (
            url.hostname == "localhost" or ipaddress.ip_address(url.hostname or "").is_loopback
        )
    except ValueError:
        on_loopback = False
    if url.scheme != "https" and not on_loopback:
        raise FleetError(
            "GENIE_PANEL_URL must be https://, or the token would travel in the clear."
        )
    if not (token := settings().token.strip()):
        raise errors.ForbiddenError("Set GENIE_TOKEN to an API token of that panel.")
    return token
