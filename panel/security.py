"""Genies may be sibling subdomains of the panel, so "same site" proves nothing here."""

from flask import Flask, Response, abort, g, request
from flask_wtf import CSRFProtect

from fleet.settings import settings

csrf = CSRFProtect()


def install(app: Flask) -> None:
    secure = settings().behind_proxy
    app.config.update(
        # The prefix makes browsers refuse this cookie from a sibling subdomain.
        SESSION_COOKIE_NAME="__Host-panel" if secure else "panel",
        SESSION_COOKIE_SECURE=secure,
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.before_request(_refuse_other_origins)
    csrf.init_app(app)
    app.after_request(_add_headers)


def own_origin() -> str:
    return request.host_url.removesuffix("/")


def _refuse_other_origins() -> None:
    # A WebSocket opens with a GET and carries no CSRF token, so its origin is all there is.
    is_socket = request.url_rule is not None and request.url_rule.websocket
    allowed = [own_origin()] if is_socket else [own_origin(), None]
    if (is_socket or request.method not in ("GET", "HEAD")) and request.origin not in allowed:
        abort(403, f"This request came from another origin than {own_origin()}.")


def _add_headers(response: Response) -> Response:
    allowed = f"'self' {g.get('genie_origin', '')}".strip()
    response.headers["Content-Security-Policy"] = (
        f"default-src 'self'; base-uri 'none'; frame-ancestors 'none'; "
        f"frame-src {allowed}; form-action {allowed}; connect-src {allowed}"
    )
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Frame-Options"] = "DENY"
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["Permissions-Policy"] = "camera=(), microphone=(), geolocation=()"
    if settings().behind_proxy:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    # Not "same-origin": the Genie's sign-in checks the Origin header, which that would blank.
    response.headers["Referrer-Policy"] = "strict-origin-when-cross-origin"
    response.headers.setdefault("Cache-Control", "no-store")
    return response
