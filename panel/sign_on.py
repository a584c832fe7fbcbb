"""Single sign-on: send the browser to the OpenID provider, and take it back."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, current_app, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from fleet.access import sign_on
from fleet.errors import FleetError, ForbiddenError, NotFoundError
from fleet.settings import settings
from jobs.actions.people import sign_on as sign_on_actions
from jobs.queries import waiting_rooms
from panel.login import begin_session
from panel.replies import own_path
from panel.security import own_origin

SECONDS = 10
LONGEST_NEXT = 1000  # it travels in a cookie

pages = Blueprint("sign_on", __name__, url_prefix="/login/sso")
log = logging.getLogger(__name__)


@pages.get("")
def begin() -> ResponseReturnValue:
    panel = settings().public_url.rstrip("/") or own_origin()
    with _provider() as provider:
        session["after_sign_on"] = own_path(request.args.get("next", "")[:LONGEST_NEXT])
        answer: ResponseReturnValue = provider.authorize_redirect(panel + url_for(".back"))
    return answer


@pages.get("/back")
def back() -> ResponseReturnValue:
    with _provider() as provider:
        # This checks the state, and the ID token's signature, issuer, audience, time and nonce.
        token = provider.authorize_access_token()
        if not (claims := dict(token.get("userinfo") or {})):
            raise FleetError("The provider sent no ID token. Check GENIE_OIDC_SCOPES.")
        # Some providers put the groups only there.
        if not sign_on.role_values(claims) and "userinfo_endpoint" in provider.server_metadata:
            claims = dict(provider.userinfo(token=token)) | claims
    user = sign_on_actions.sign_in(claims, request.remote_addr or "")
    then = own_path(session.get("after_sign_on", ""))
    begin_session(user)
    return redirect(then, 303)


@contextlib.contextmanager
def _provider() -> Iterator[Any]:
    """Yield the provider's client, and explain whatever goes wrong with it in the block."""
    if not (issuer := settings().oidc_issuer):
        raise NotFoundError("Single sign-on is not set up.")
    # Here, since they are large and most panels never use them.
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    given = settings().oidc_client_id, settings().oidc_client_secret, settings().oidc_scopes
    client = _client(issuer, *given)
    try:
        with waiting_rooms.READS.place("sign-on"):
            if str(client.load_server_metadata().get("issuer")).rstrip("/") != issuer:
                raise FleetError("The provider calls itself other than GENIE_OIDC_ISSUER does.")
            yield client
    except (AuthlibBaseError, JoseError) as error:
        # Only into the log: anyone can put words of their own into a link that leads here.
        log.warning("A single sign-on was refused: %r", str(error)[:500])
        raise ForbiddenError(
            "That sign-on was refused, or has expired. Try again. The panel's log has the reason."
        ) from None
    except OSError as error:
        log.warning("The OpenID provider did not answer: %s", error)
        raise FleetError("The provider did not answer. Try again, or use a password.") from None


@functools.cache
def _client(issuer: str, client_id: str, client_secret: str, scopes: str) -> Any:
    from authlib.integrations.flask_client import OAuth

    return OAuth(current_app).register(
        "oidc",
        client_id=client_id,
        client_secret=client_secret or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": scopes,
            "code_challenge_method": "S256",
            "default_timeout": SECONDS,
        },
    )
