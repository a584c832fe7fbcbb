"""Ask an Agent's forge who may write, and post a comment there, with the Agent's Git token."""

import base64
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import urllib3

from fleet.agents import git_urls
from fleet.agents.config import AgentConfig
from fleet.deploy import downloads
from fleet.errors import FleetError
from fleet.gateway import networks
from fleet.settings import MB
from fleet.support import web

SECONDS = 30
MOST_BYTES = 16 * MB
PAGE, MOST_PAGES = 50, 20
WRITERS = ("write", "admin", "owner")  # GitHub reports `maintain` as `write`
CLOCK_SLACK = timedelta(minutes=10)
MOVED = "The Agent has another repository now."
NO_FORGE = "The forge did not answer as GitHub or Gitea does."


def repository_of(config: AgentConfig) -> str:
    """Return the repository as OWNER/NAME."""
    return "/".join(_segments(config)[-2:])


def check(config: AgentConfig) -> None:
    if len(_segments(config)) < 2 or not config.git_token:
        raise FleetError(
            f"{config.name} needs a repository on GitHub or Gitea, and a Git token for it."
        )


def _segments(config: AgentConfig) -> list[str]:
    return git_urls.path(config.git_url).strip("/").removesuffix(".git").split("/")


class Forge:
    """Its calls raise OSError if asking again may help, and FleetError if not."""

    def __init__(self, config: AgentConfig, repository: str, private_allow: Sequence[str]) -> None:
        check(config)
        if repository_of(config).lower() != repository:
            raise FleetError(MOVED)
        self._config, self._private_allow = config, private_allow
        self._is_github = config.git_forge == "github"
        # The token goes to the Git host, and to no other.
        api = "/".join([config.git_origin, *_segments(config)[:-2], "api"])
        self._api = f"{api}/v3" if self._is_github else f"{api}/v1"
        if config.git_origin == "https://github.com":
            self._is_github, self._api = True, "https://api.github.com"
        self._repository = f"/repos/{repository_of(config)}"

    def may_write(self, login: str) -> bool:
        path = f"{self._repository}/collaborators/{quote(login, safe='')}/permission"
        status, answer = self._call("GET", path, also=(403, 404))
        if status == 403:
            needs = "write access" if self._is_github else "an admin of the repository as its user"
            raise FleetError(
                f"The forge does not say who may write there. The Git token needs {needs}."
            )
        if status == 404:  # no such user, unless the token cannot see the repository at all
            self._call("GET", self._repository)
        return isinstance(answer, dict) and answer.get("permission") in WRITERS

    def may_be_the_genie(self, login: str) -> bool:
        """Whether this is the token's own account, and the Genie has a way to write as that."""
        config = self._config
        has_the_token = config.secrets().count(config.git_token) > 1 or not config.gateway
        if not (has_the_token or config.github_token or config.gitea_token):
            return False
        own = self._call("GET", "/user")[1]
        return isinstance(own, dict) and str(own.get("login")).lower() == login.lower()

    def branch_of(self, pull: int) -> str:
        """Return an open pull request's branch, unless that is in a fork."""
        found = self._call("GET", f"{self._repository}/pulls/{pull}")[1]
        try:
            is_ours = (
                found["head"]["repo"]["full_name"].lower() == repository_of(self._config).lower()
            )
            return str(found["head"]["ref"]) if is_ours and found["state"] == "open" else ""
        except (KeyError, TypeError, AttributeError):
            return ""

    def comment_once(self, issue: int, text: str, since: datetime) -> None:
        """Post the comment, unless one with its first line has come since then."""
        path, mark = f"{self._repository}/issues/{issue}/comments", text.partition("\n")[0]
        listed = self._list(path, since - CLOCK_SLACK)
        if not any(str(each.get("body")).startswith(mark) for each in listed):
            self._call("POST", path, {"body": text})

    def labelling(self, issue: int, label: str, since: datetime) -> tuple[int, str] | None:
        """Ask Gitea who has put the label on since then, and for the id of that act."""
        listed = self._list(
            f"{self._repository}/issues/{issue}/timeline", since - timedelta(seconds=5)
        )
        try:
            acts = [
                each
                for each in listed
                if each["type"] == "label"
                and (each["label"] or {}).get("name", "").casefold() == label.casefold()
            ]
            last = max(acts, key=lambda each: int(each["id"]), default=None)
            # The body is "1" where it was put on, and empty where it was taken off.
            return (int(last["id"]), str(last["user"]["login"])) if last and last["body"] else None
        except (KeyError, TypeError, ValueError, AttributeError):
            raise FleetError(NO_FORGE) from None

    def _list(self, path: str, since: datetime) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        after = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        for page in range(1, MOST_PAGES + 1):
            query = urlencode({"since": after, "page": page, "per_page": PAGE, "limit": PAGE})
            listed = self._call("GET", f"{path}?{query}")[1] or []  # Gitea has null for none
            if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
                raise FleetError(NO_FORGE)
            found += listed
            if len(listed) != PAGE:  # Gitea gives an issue's comments all at once
                break
        return found

    def _call(
        self, method: str, path: str, body: Any = None, also: Sequence[int] = ()
    ) -> tuple[int, Any]:
        try:
            status, is_limited, content = web.within(
                SECONDS, lambda: self._send(method, path, body)
            )
        except web.ClosedAddressError as host:
            raise FleetError(
                f"{host} is not a public address. An admin can allow it on the Agent's Marquee, "
                "or in GENIE_DOWNLOAD_ALLOW."
            ) from None
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise OSError(
                f"The forge did not answer ({type(web.causes(error)[-1]).__name__})."
            ) from None
        if status >= 500 or status == 429 or is_limited:
            raise OSError(f"The forge answered HTTP {status}.")
        if status in also:
            return status, None
        if status not in (200, 201):
            asked = f"{method} {path.partition('?')[0]}"
            raise FleetError(f"The forge answered {asked} with HTTP {status}. Check the Git token.")
        try:
            return status, json.loads(content)
        except (ValueError, RecursionError):
            raise FleetError(NO_FORGE) from None

    def _send(self, method: str, path: str, body: Any) -> tuple[int, bool, bytes]:
        config, url = self._config, self._api + path
        basic = base64.b64encode(f"{config.git_login}:{config.git_token}".encode()).decode()
        login = f"Bearer {config.git_token}" if self._is_github else f"Basic {basic}"
        headers = {"Authorization": login, "Accept": "application/json"}
        with web.request_if(self._is_allowed, method, url, headers=headers, json=body) as response:
            # GitHub says 403 for a rate limit too.
            is_spent = response.headers.get("X-RateLimit-Remaining") == "0"
            is_limited = response.status_code == 403 and (
                is_spent or "Retry-After" in response.headers
            )
            return response.status_code, is_limited, response.raw.read(MOST_BYTES, True)

    def _is_allowed(self, address: str) -> bool:
        name, port = urlsplit(self._api).hostname or "", networks.port_of(self._api)
        is_opened = networks.opens(self._private_allow, name, address, port)
        return is_opened or downloads.is_allowed(address)
