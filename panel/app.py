"""Put the panel together."""

from datetime import UTC, datetime, timedelta

from flask import Flask, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from fleet import keys
from fleet.errors import FleetError, NotFoundError
from fleet.settings import MB, settings
from fleet.store import installation
from fleet.store.db import DatabaseDownError, transaction
from panel import agents, api, genies, login, marquees, oauth, security, vault


def create_app() -> Flask:
    app = Flask(__name__)
    with transaction() as db:
        app.secret_key = keys.decrypt(installation.get(db).sealed_session_key)
    app.config.update(
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
        MAX_CONTENT_LENGTH=settings().max_total_file_bytes + 10 * MB,
        MAX_FORM_MEMORY_SIZE=8 * settings().max_text_bytes,
    )
    if settings().behind_proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_host=1)  # type: ignore[method-assign]
    login.install(app)
    security.install(app)
    for views in (genies, agents, marquees, vault, oauth, api):
        app.register_blueprint(views.pages)
    app.register_error_handler(FleetError, _refused)
    app.register_error_handler(HTTPException, _http_error)
    app.add_template_filter(_utc, "utc")
    return app


def _refused(error: FleetError) -> ResponseReturnValue:
    if isinstance(error, DatabaseDownError):
        return "The database does not answer. Try again in a moment.", 503
    if request.method == "POST" and (request.referrer or "").startswith(request.host_url):
        flash(str(error), "problem")
        return redirect(request.referrer, 303)
    status = 404 if isinstance(error, NotFoundError) else 400
    return render_template("problem.html", message=str(error)), status


def _http_error(error: HTTPException) -> ResponseReturnValue:
    return render_template("problem.html", message=error.description), error.code or 500


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%b %d, %H:%M:%S} UTC"
