"""Make a form that is sent twice act once.

Every page gives its forms a random `once`. The same one with the same content is a repeat, and is
led to where the first one went.
"""

import hashlib
import logging
import secrets
import time

from flask import Flask, Response, flash, g, redirect, request
from flask.typing import ResponseReturnValue
from flask_login import current_user

from fleet.errors import ConsentError
from fleet.store import submissions
from fleet.store.db import DATABASE_AWAY, transaction
from panel.login import actor

# How long a repeat waits for the first one to be carried out.
PATIENCE_SECONDS = 3

log = logging.getLogger(__name__)


def install(app: Flask) -> None:
    app.add_template_global(_token, "once_token")
    app.before_request(_begin)
    app.after_request(_end)


def show_once(secret: str) -> None:
    """Keep a secret for the next page to show. A notice would carry it through a cookie."""
    g.secret_to_show = secret


def secrets_to_show() -> list[str]:
    session_id = actor().session_id
    assert session_id
    with transaction() as db:
        return submissions.take_secrets(db, session_id, request.path)


def _token() -> str:
    return str(g.setdefault("once_token", secrets.token_urlsafe()))


def _begin() -> ResponseReturnValue | None:
    is_a_form = request.method == "POST" and request.blueprint not in (None, "api", "login")
    if not (is_a_form and current_user.is_authenticated):
        return None
    digest, session_id = _digest(), actor().session_id
    assert session_id
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with transaction() as db:
            if submissions.claim(db, digest, session_id):
                g.submission = digest
                return None
            location = submissions.location(db, digest)
        if location:
            flash("That form had been sent already, so it was not carried out again.", "notice")
            return redirect(location, 303)
        time.sleep(0.1)
    # The tick that agrees to this makes it another submission.
    raise ConsentError("That form was sent already, and it is not known yet what came of it.")


def _digest() -> str:
    # `once` is stored nowhere, so the digest gives no password away.
    once = request.form.get("once") or secrets.token_urlsafe()
    typed = [pair for pair in request.form.items(multi=True) if pair[0] != "csrf_token"]
    chosen = [file.filename for _, file in request.files.items(multi=True)]
    return hashlib.sha256(ascii((once, request.path, typed, chosen)).encode()).hexdigest()


def _end(response: Response) -> Response:
    if "submission" not in g:
        return response
    try:
        with transaction() as db:
            if response.status_code == 303:
                submissions.finish(db, g.submission, response.location, g.get("secret_to_show", ""))
            else:
                submissions.release(db, g.submission)
    except DATABASE_AWAY:
        log.warning("The end of a form was not recorded. A repeat of it will ask first.")
    return response
