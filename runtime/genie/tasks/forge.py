"""Open a task's pull request on GitHub or Gitea, or find the one that it has."""

import base64
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp

from runtime.genie.tasks.records import Json, Task, TaskError

TIMEOUT = aiohttp.ClientTimeout(total=60)
MOST_BODY_CHARACTERS = 60_000  # GitHub takes 65,536


def web_address(url: str, site: str) -> str:
    """Return a repository's address on the web. For an SSH URL, `site` is its forge's."""
    if url.lower().startswith(("http://", "https://")):
        return url
    path = urlsplit(url).path if "://" in url else url.partition(":")[2]
    return f"{site.rstrip('/')}/{path.lstrip('/')}"


class Forge:
    def __init__(
        self, url: str, kind: str, credential: tuple[str, str], proxy: str | None = None
    ) -> None:
        self._proxy = proxy
        parts = urlsplit(url)
        path = parts.path.strip("/").removesuffix(".git").split("/")
        if len(path) < 2:
            raise TaskError(f"{url} does not end in OWNER/NAME, as on GitHub and Gitea.")
        *prefix, self._owner, name = path
        root = "/".join([f"{parts.scheme}://{parts.netloc}", *prefix])
        is_public_github = parts.hostname == "github.com"
        self._is_github = kind == "github"
        api = f"{root}/api/v3" if self._is_github else f"{root}/api/v1"
        api = "https://api.github.com" if is_public_github else api
        self._pulls = f"{api}/repos/{self._owner}/{name}/pulls"
        # Gitea takes a token or a password in this way, as it does from Git.
        basic = "Basic " + base64.b64encode(":".join(credential).encode()).decode()
        self._headers = {"Authorization": f"Bearer {credential[1]}" if self._is_github else basic}

    async def open_pull_request(self, task: Task, body: str) -> Json:
        """Return the task's open pull request. One that was merged or closed gets a successor."""
        if task.pull_number:
            status, pull = await self._call("GET", f"/{task.pull_number}")
            if status == 200 and pull["state"] == "open":
                return dict(pull)
        wanted = {"title": task.title, "head": task.branch, "base": task.base}
        status, pull = await self._call("POST", "", wanted | {"body": body[:MOST_BODY_CHARACTERS]})
        if status == 201:
            return dict(pull)
        # The agent may have opened it itself, or the answer to an earlier try was lost.
        if status in (409, 422) and (found := await self._find(task)):
            return found
        details = [each["message"] for each in pull.get("errors") or () if "message" in each]
        of_the_gateway = pull["error"]["message"] if pull.get("type") == "error" else ""
        said = " ".join([pull.get("message", of_the_gateway), *details]).strip()
        raise TaskError(f"The branch is pushed, but the forge answered HTTP {status}. {said}")

    async def _find(self, task: Task) -> Json | None:
        if self._is_github:
            status, pulls = await self._call("GET", f"?state=open&head={self._owner}:{task.branch}")
            return next(iter(pulls), None) if status == 200 else None
        status, pull = await self._call("GET", f"/{quote(task.base, safe='')}/{task.branch}")
        return pull if status == 200 and pull["state"] == "open" else None

    async def _call(self, method: str, path: str, body: Json | None = None) -> tuple[int, Any]:
        try:
            async with (
                aiohttp.ClientSession(
                    timeout=TIMEOUT, headers=self._headers, proxy=self._proxy
                ) as session,
                # No redirect is followed, so the token goes to this host and to no other.
                session.request(
                    method, self._pulls + path, json=body, allow_redirects=False
                ) as got,
            ):
                is_json = got.content_type == "application/json"
                return got.status, await got.json() if is_json else {}
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise TaskError(
                f"The branch is pushed, but the forge did not answer. {error}"
            ) from None
