"""A stand-in for GitHub Enterprise Server: real Git, and parts of its documented API."""

import contextlib
import json
import os
import re
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from lab.services import http
from lab.services.http import Answer
from lab.shell import run, succeeds

OWNER = "team"
TOKEN = "made-up-token-for-the-scripted-github"
NOT_FOUND: Answer = (404, {}, {"message": "Not Found"})
_GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class ScriptedGitHub(contextlib.ExitStack):
    def __init__(self, folder: Path, address: str, port: int = 0) -> None:
        super().__init__()
        self._folder, self._listen = folder, (address, port)
        self.pulls: list[dict[str, Any]] = []
        self.permissions: dict[str, str] = {}  # by login
        self.comments: dict[int, list[dict[str, Any]]] = {}  # by issue

    def __enter__(self) -> Self:
        address, port = self._listen
        self.url = self.enter_context(http.service(address, self._answer, port))
        return self

    def repository(self, name: str, files: Path) -> str:
        """Return the path of a repository. If it is new, these files are its first commit."""
        if not (folder := self._folder / OWNER / f"{name}.git").exists():
            folder.mkdir(parents=True)
            self.git(name, "init", "--bare", "--initial-branch=main")
            self.git(name, f"--work-tree={files}", "add", "--all")
            self.git(name, f"--work-tree={files}", "commit", "--message=Begin")
        return f"/{OWNER}/{name}.git"

    def git(self, name: str, *arguments: str) -> str:
        author = ("-c", "user.name=Team", "-c", "user.email=team@lab.test")
        return run(*self._git(name), *author, *arguments, env=_GIT_ENV).strip()

    def _git(self, name: str) -> tuple[str, str]:
        return "git", f"--git-dir={self._folder / OWNER / name}.git"

    def _answer(self, request: BaseHTTPRequestHandler, body: bytes) -> Answer:
        url = urlsplit(request.path)
        if page := re.fullmatch(rf"/{OWNER}/\w+/pull/(\d+)", url.path):
            return self._page(int(page[1]))
        if not url.path.startswith("/api/v3/"):
            is_known = "Basic" in request.headers.get("Authorization", "")
            if is_known and http.offered_password(request) == TOKEN:
                return http.git_backend(self._folder, request, body)
            return http.ASK_FOR_A_PASSWORD
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"message": "Bad credentials"}
        if not (api := re.fullmatch(r"/api/v3/repos/[\w-]+/([\w-]+)/pulls(?:/(\d+))?", url.path)):
            return self._about_people(url.path, json.loads(body) if body else None)
        if request.command == "POST":
            return self._open(api[1], json.loads(body))
        if api[2]:
            found = self.pulls[int(api[2]) - 1 :][:1]
            return (200, {}, found[0]) if found else NOT_FOUND
        return 200, {}, self._open_ones(dict(parse_qsl(url.query))["head"])

    def _about_people(self, path: str, posted: dict[str, Any] | None) -> Answer:
        repository = r"/api/v3/repos/[\w-]+/[\w-]+"
        if asked := re.fullmatch(rf"{repository}/collaborators/(.+)/permission", path):
            found = self.permissions.get(asked[1])
            return (200, {}, {"permission": found, "role_name": found}) if found else NOT_FOUND
        if asked := re.fullmatch(rf"{repository}/issues/(\d+)/comments", path):
            comments = self.comments.setdefault(int(asked[1]), [])
            comments += [posted] if posted else []
            return (201, {}, posted) if posted else (200, {}, comments)
        is_there = path == "/api/v3/user" or re.fullmatch(repository, path)
        return (200, {}, {"login": OWNER}) if is_there else NOT_FOUND

    def _open_ones(self, label: str) -> list[dict[str, Any]]:
        return [p for p in self.pulls if (p["head"]["label"], p["state"]) == (label, "open")]

    def _open(self, name: str, asked: dict[str, str]) -> Answer:
        label, number = f"{OWNER}:{asked['head']}", len(self.pulls) + 1
        errors = [
            {"resource": "PullRequest", "field": side, "code": "invalid"}
            for side in ("base", "head")
            if not succeeds(*self._git(name), "show-ref", "--heads", asked[side], env=_GIT_ENV)
        ]
        if self._open_ones(label):
            message = f"A pull request already exists for {label}."
            errors.append({"resource": "PullRequest", "code": "custom", "message": message})
        if errors:
            return 422, {}, {"message": "Validation Failed", "errors": errors}
        self.pulls.append(
            {
                **{"number": number, "state": "open", "title": asked["title"]},
                "body": asked.get("body"),
                "html_url": f"{self.url}/{OWNER}/{name}/pull/{number}",
                "head": {"ref": asked["head"], "label": label},
                "base": {"ref": asked["base"], "repo": {"name": name}},
            }
        )
        return 201, {}, self.pulls[-1]

    def _page(self, number: int) -> Answer:
        for pull in self.pulls[number - 1 : number]:
            commits = f"{pull['base']['ref']}..{pull['head']['ref']}"
            log = self.git(pull["base"]["repo"]["name"], "log", "--patch", commits)
            text = f"Pull request {number}, on a stand-in for GitHub: {pull['title']}\n\n{log}"
            return 200, {"Content-Type": "text/plain; charset=utf-8"}, text.encode()
        return NOT_FOUND
