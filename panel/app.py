"""Put the panel together."""

from datetime import UTC, datetime, timedelta

from flask import Flask
from markupsafe import Markup

from fleet.access import keys
from fleet.access.policy import Right
from fleet.settings import MB, settings
from fleet.store import installation
from fleet.store.db import transaction
from panel import http_api, login, once, refusals, replies, security, sign_on
from panel.pages import (
    agents,
    backups,
    genies,
    history,
    logins,
    marquees,
    overview,
    people,
    routines,
    spend,
    tasks,
    vault,
)
from panel.proxy import BehindProxy


def create_app() -> Flask:
    app = Flask(__name__)
    with transaction() as db:
        this = installation.get(db)
    app.secret_key = keys.decrypt(this.sealed_session_key)
    app.config.update(
        # The database ends an idle session. A refresh that wrote the cookie again could put back
        # an older one, from before a login or a notice.
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        SESSION_REFRESH_EACH_REQUEST=False,
        MAX_FORM_PARTS=4 * (settings().max_skills + settings().max_files),
        MAX_CONTENT_LENGTH=settings().max_total_file_bytes + 10 * MB,
        MAX_FORM_MEMORY_SIZE=8 * settings().max_text_bytes,
    )
    if settings().behind_proxy:
        app.wsgi_app = BehindProxy(app.wsgi_app, this.proxy_secret)  # type: ignore[method-assign]
    login.install(app)
    security.install(app)
    refusals.install(app)
    replies.install(app)
    once.install(app)  # last, so that it sees a redirect before replies rewrites it
    for views in (
        overview,
        tasks,
        routines,
        spend,
        genies,
        agents,
        backups,
        marquees,
        vault,
        logins,
        history,
        people,
        sign_on,
        http_api,
    ):
        app.register_blueprint(views.pages)
    app.add_template_filter(_utc, "utc")
    app.add_template_filter(_ago, "ago")
    app.add_template_filter(_breakable, "breakable")
    app.add_template_filter(_with_code, "with_code")
    app.add_template_global(login.actor, "me")
    app.add_template_global(Right, "Right")
    app.add_template_global(lambda: bool(settings().oidc_issuer), "has_sign_on")
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    return app


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%b %d, %H:%M:%S} UTC"


def _breakable(address: str) -> Markup:
    """Let an address wrap after its dots, and not in the middle of a word."""
    return Markup(".<wbr>").join(
        Markup("<span>{}</span>").format(each) for each in address.split(".")
    )


def _with_code(hint: str) -> Markup:
    """Set what stands between backticks as code."""
    parts = enumerate(hint.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in parts)


def _ago(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() // 60)
    for unit, length in (("days", 24 * 60), ("hours", 60), ("minutes", 1)):
        if minutes >= 2 * length:
            return f"{minutes // length} {unit} ago"
    return "just now"
