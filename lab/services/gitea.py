"""A real Gitea, from conda-forge, with one user, who is its admin."""

import contextlib
import os
import pwd
import secrets
import subprocess
from pathlib import Path
from typing import Any, Self

from fleet.support import web
from lab.cache import conda_programs
from lab.shell import LabError, background, free_port, run, wait_for

VERSION = "=1.25.5"
USER = "team"


class Gitea(contextlib.ExitStack):
    def __init__(self, folder: Path, address: str) -> None:
        super().__init__()
        self._folder, self._address, self._port = folder, address, free_port()
        self.url = f"http://{address}:{self._port}"
        self.password = secrets.token_urlsafe(12)
        self.token = ""

    def __enter__(self) -> Self:
        programs = conda_programs("gitea", VERSION)
        self._folder.mkdir()
        (self._folder / "app.ini").write_text(self._settings())
        # Its own would be RSA, which takes seconds to make.
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._folder / "host_key")
        gitea = (programs / "gitea", "--work-path", self._folder, "-c", self._folder / "app.ini")
        environment = {"PATH": f"{programs}:/usr/bin:/bin", "HOME": str(self._folder)}
        run(*gitea, "migrate", env=environment)
        said = run(
            *(*gitea, "admin", "user", "create", "--username", USER, "--email", "team@lab.test"),
            *("--password", self.password, "--must-change-password=false", "--access-token"),
            "--admin",
            env=environment,
        )
        self.token = next(word for word in said.split() if len(word) == 40)
        server = background(*gitea, "web", env=environment, stdout=subprocess.DEVNULL)
        # Its orderly shutdown sometimes never ends, and its data is thrown away anyhow.
        self.callback(self.enter_context(server).kill)
        wait_for(self._answers, "Gitea")
        return self

    def new_repository(self, name: str) -> str:
        """Make a private repository with a README on `main`, and return its URL."""
        wanted = {"name": name, "private": True, "auto_init": True, "default_branch": "main"}
        return str(self.call("POST", "/user/repos", wanted)["clone_url"])

    def new_user(self, name: str, email: str = "") -> None:
        """Make a user, who has the first one's password."""
        wanted = {"username": name, "email": email or f"{name}@lab.test", "password": self.password}
        self.call("POST", "/admin/users", wanted | {"must_change_password": False})

    def call(self, method: str, path: str, body: Any = None, by: str = USER) -> Any:
        url, headers = (
            f"{self.url}/api/v1{path}",
            {"Authorization": f"token {self.token}", "Sudo": by},
        )
        with web.request(method, url, timeout=(10, 60), headers=headers, json=body) as response:
            if response.status_code // 100 != 2:
                raise LabError(
                    f"Gitea answered {path} with {response.status_code}: {response.text}"
                )
            return response.json() if response.content else None

    def _answers(self) -> bool:
        with contextlib.suppress(OSError):
            return bool(self.call("GET", "/version"))
        return False

    def _settings(self) -> str:
        return f"""
            RUN_USER = {pwd.getpwuid(os.getuid()).pw_name}
            I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
            [server]
            HTTP_ADDR = {self._address}
            HTTP_PORT = {self._port}
            ROOT_URL = {self.url}/
            START_SSH_SERVER = true
            BUILTIN_SSH_SERVER_USER = git
            SSH_DOMAIN = {self._address}
            SSH_LISTEN_HOST = {self._address}
            SSH_PORT = {free_port()}
            SSH_SERVER_HOST_KEYS = {self._folder}/host_key
            LFS_START_SERVER = true
            OFFLINE_MODE = true
            [database]
            DB_TYPE = sqlite3
            [security]
            INSTALL_LOCK = true
            [webhook]
            ALLOWED_HOST_LIST = loopback
            [oauth2]
            JWT_SIGNING_ALGORITHM = ES256
            [cron.update_checker]
            ENABLED = false
        """
