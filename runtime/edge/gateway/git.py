"""Git over HTTP, large files and pull requests: all that a Genie may do with its Git token."""

import base64
import json
import re
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from runtime import forwarding
from runtime.edge.gateway import upstream
from runtime.edge.gateway.grants import Grant, Route
from runtime.edge.gateway.refusals import RefusalError
from runtime.edge.gateway.upstream import Upstreams

PREFIX = "/git"
_PART = r"/[\w.~@+ -]+"
_PULLS = rf"({_PART})*/api/(?P<api>v1|v3)/repos{_PART}{_PART}/pulls"
_REPOSITORY = rf"(?!.*/api/v\d)({_PART})+"
_LARGE_FILES = rf"{_REPOSITORY}/(info/lfs|gitlab-lfs)({_PART})+"
ALLOWED = {
    "GET": [
        *(rf"{_REPOSITORY}/(info/refs|HEAD|objects{_PART}{_PART})", _LARGE_FILES),
        rf"{_PULLS}(/\d+|/[^\\]+/genie/\w+)?",  # the second is how Gitea finds one by its branches
    ],
    "POST": [rf"{_REPOSITORY}/git-(upload|receive)-pack", _LARGE_FILES, _PULLS],
    "PUT": [_LARGE_FILES],
}
MOST_BATCH_BYTES = 16 * upstream.MB


async def handle(
    upstreams: Upstreams, request: web.BaseRequest, grant: Grant
) -> web.StreamResponse:
    if (route := grant.routes.get("git")) is None:
        raise RefusalError(403, "The gateway holds no Git token for this Genie.")
    path = request.rel_url.raw_path_qs.removeprefix(PREFIX)
    url = forwarding.on_the_server(URL(route.url), path)
    api = _recognise(request.method, url.raw_path)
    if api == "v3" and url.host == "github.com":
        url = forwarding.on_the_server(URL("https://api.github.com"), path.removeprefix("/api/v3"))
    # Gitea takes a token or a password in this way, as it does from Git.
    login = base64.b64encode(f"{route.user}:{route.key}".encode()).decode()
    headers = {"Authorization": f"Bearer {route.key}" if api == "v3" else f"Basic {login}"}
    if request.content_length is not None:
        headers["Content-Length"] = str(request.content_length)

    def data() -> Any:
        return request.content.iter_any() if request.can_read_body else None

    keys = [login, route.key]
    async with upstreams.send(request, route, url, headers, data, follow=False) as answer:
        if moved := forwarding.moved_within_the_server(url, answer):
            location = {"Location": _through_the_gateway(request, moved)}
            return web.Response(status=answer.status, headers=location)
        if answer.status == 200 and url.path.endswith("/objects/batch"):
            batch = await upstream.start_of(answer, MOST_BATCH_BYTES)
            return upstream.whole(answer, _rerouted(batch, request, route, login), keys)
        return await upstream.pass_back(request, answer, keys)


def _recognise(method: str, raw_path: str) -> str:
    """Return the version of the forge's API, or nothing for Git itself. Refuse anything else."""
    path = unquote(raw_path)
    if not re.search(r"/\.\.?(/|$)|[%?#;]", path):
        for pattern in ALLOWED.get(method, ()):
            if found := re.fullmatch(pattern, path):
                return found.groupdict().get("api") or ""
    raise RefusalError(403, "A Genie's token is good for Git and for pull requests only.")


def _through_the_gateway(request: web.BaseRequest, url: URL) -> str:
    return f"http://{request.host}{PREFIX}{url.raw_path_qs}"


def _rerouted(content: bytes, request: web.BaseRequest, route: Route, login: str) -> bytes:
    """Send the transfers of large files this way too. Gitea's list of them quotes the token."""
    try:
        batch = json.loads(content)
        for each in batch["objects"]:
            for action in (each.get("actions") or {}).values():
                headers, url = action.get("header") or {}, URL(action["href"], encoded=True)
                needs_ours = login in headers.get("Authorization", login)
                if needs_ours and url.origin() == URL(route.url).origin():
                    action["href"] = _through_the_gateway(request, url)
                    own = {"Authorization": request.headers.get("Authorization", "")}
                    action["header"] = headers | own
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RefusalError(502, "The Git host's list of large files cannot be read.") from None
    return json.dumps(batch).encode()
