"""The two pages. Scripts are inlined, so that no route but the health check has to be open."""

import functools
import html
import secrets
from pathlib import Path
from string import Template

from aiohttp import web

WEB = Path(__file__).with_name("web")
XTERM = Path("/opt/genie/node_modules/@xterm")
SCRIPTS = ("common", "terminal", "touch", "files", "previews", "tabs")


def sign_in(name: str, problem: str = "", then: str = "/") -> web.Response:
    page = _template("sign-in.html").substitute(
        name=html.escape(name), problem=html.escape(problem), then=html.escape(then)
    )
    return _response(page, 401, "frame-ancestors 'none'")


def chat(name: str, session: str, framed_by: str = "'none'") -> web.Response:
    nonce = secrets.token_urlsafe()
    libraries = (XTERM / "xterm/lib/xterm.js", XTERM / "addon-fit/lib/addon-fit.js")
    own = "".join(_text(WEB / f"{name}.js") for name in SCRIPTS)
    page = _template("chat.html").substitute(
        name=html.escape(name),
        session=session,
        nonce=nonce,
        style=_text(XTERM / "xterm/css/xterm.css") + _text(WEB / "chat.css"),
        script="\n;".join([*map(_text, libraries), f"(() => {{'use strict';\n{own}}})();"]),
    )
    policy = f"script-src 'nonce-{nonce}'; connect-src 'self'; frame-ancestors {framed_by}"
    return _response(page, 200, policy)


def message(status: int, markup: str) -> web.Response:
    return _response(_template("message.html").substitute(message=markup), status, "")


def _response(page: str, status: int, policy: str) -> web.Response:
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src 'unsafe-inline'; {policy}",
        "Cache-Control": "no-store",
    }
    return web.Response(text=page, status=status, content_type="text/html", headers=headers)


def _template(name: str) -> Template:
    return Template(_text(WEB / name))


@functools.cache
def _text(path: Path) -> str:
    return path.read_text()
