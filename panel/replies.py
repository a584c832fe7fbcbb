"""How a view ends when it has done its work, and who is asking."""

from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, flash, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

PAGE_SIZE = 50
LONGEST_NOTICE = 1000  # it travels in a cookie


def install(app: Flask) -> None:
    app.after_request(_tell_the_script_where_to_go)
    app.add_template_global(is_refresh)


def is_scripted() -> bool:
    """Whether one of the panel's own scripts asks, and not the browser for a page."""
    return "X-Panel" in request.headers


def is_refresh() -> bool:
    """Whether an open page only keeps itself up to date. It then takes no notice meant for one."""
    return request.headers.get("X-Panel") == "refresh"


def done(notice: str, endpoint: str, **values: Any) -> ResponseReturnValue:
    if notice:
        flash(notice[:LONGEST_NOTICE], "notice")
    return redirect(url_for(endpoint, **values), 303)


def page_that_sent_it() -> str:
    """Return the path and query of the page that the request came from, or the overview's."""
    page = urlsplit(
        request.referrer if (request.referrer or "").startswith(request.host_url) else ""
    )
    return own_path(page._replace(scheme="", netloc="").geturl())


def own_path(wanted: str) -> str:
    """Return the path if it stays on the panel, and else the overview's."""
    stays = wanted[:1] == "/" and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if stays else "/"


def page_number() -> int:
    return min(max(request.args.get("page", 1, type=int), 1), 10**6)


def _tell_the_script_where_to_go(response: Response) -> Response:
    # A script would follow the redirect unseen, and use up the notice that waits there.
    if response.status_code == 303 and is_scripted():
        return jsonify(location=response.location, csrf=generate_csrf())
    return response
