"""A real `geniectl up`, with a home of its own and nothing from this machine's environment."""

import contextlib
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil

from lab.lab import Lab
from lab.marquee import SSH_USER, Marquee
from lab.shell import LabError, free_port, progress, run, wait_for
from plugin_utils import processes

GENIECTL = str(Path(sys.executable).with_name("geniectl"))
PASSED_ON = ("PATH", "HOME", "USER", "TMPDIR", "DOCKER_HOST", "DOCKER_CONTEXT")
SHORT_TIMERS = {"grace_seconds": 10, "reaper_seconds": 15}


def server_options(server: Marquee, ssh_key: Path | str) -> list[str]:
    return [
        *("--address", server.address, "--probe-address", server.address),
        *("--root-domain", server.root_domain, "--https-port", str(server.https_port)),
        *("--ssh-user", SSH_USER, "--ssh-key-file", str(ssh_key)),
    ]


def init_options(server: Marquee, ssh_key: Path | str) -> list[str]:
    """What `geniectl init` needs for a lab server, apart from the key on its standard input."""
    return [*server_options(server, ssh_key), "--provider", "claude-code"]


class ControlPlane:
    def __init__(
        self, home: Path, settings: Mapping[str, Any], port: int = 0, geniectl: str = GENIECTL
    ) -> None:
        self.home = home
        self.geniectl = geniectl
        self.log = home / "up.log"
        self.url = f"http://127.0.0.1:{port or free_port()}"
        self.password = secrets.token_urlsafe(12)
        self.environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        self.configure(home=home, listen=self.url.removeprefix("http://"), **settings)

    def configure(self, **settings: Any) -> None:
        self.environment |= {f"GENIE_{name.upper()}": str(to) for name, to in settings.items()}

    def __enter__(self) -> Self:
        self.home.mkdir(mode=0o711, parents=True, exist_ok=True)
        self.start()
        self.ctl("passwd", "admin", stdin=self.password)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        follows_us = ["setpriv", "--pdeathsig=TERM"] if sys.platform == "linux" else []
        self.log.touch(0o600)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*follows_us, self.geniectl, "up"],
                cwd="/",
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(self._is_up, "geniectl up")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def stop_the_one_in_the_background(self) -> None:
        """End what `geniectl init` started in this home: the parent of its private Redis."""
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            redis = psutil.Process(int((self.home / "redis/pid").read_text()))
            up, is_ours = psutil.Process(redis.ppid()), Path(redis.cwd()).is_relative_to(self.home)
            if is_ours and up.cmdline()[-2:] == ["geniectl", "up"]:
                up.terminate()
                wait_for(lambda: processes.is_gone(up.pid), "the control plane to end")

    def ctl(self, *arguments: str | Path, stdin: str = "") -> str:
        return run(self.geniectl, *arguments, env=self.environment, input=stdin).removesuffix("\n")

    def offer_images(self, archives: list[Path]) -> None:
        (self.home / "images").mkdir(exist_ok=True)
        for archive in archives:
            link = self.home / "images" / f"{archive.parts[-3].removeprefix('image-')}.tar"
            link.unlink(missing_ok=True)
            link.symlink_to(archive)

    def add_marquees(self, lab: Lab) -> None:
        self.offer_images(lab.archives)
        with progress("Setting up Traefik and the runtime images"), ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: self.add_marquee(each, lab.ssh_key), lab.marquees.values()))

    def add_marquee(self, marquee: Marquee, ssh_key: Path, *options: str | Path) -> None:
        """Its Genies may reach this machine's address in the lab, where the services are."""
        where = [*server_options(marquee, ssh_key), "--private-allow", marquee.gateway]
        self.ctl("marquee", "add", marquee.name, *where, "--wait", *options)

    def _is_up(self) -> bool:
        if self.process.poll() is not None:
            raise LabError(f"geniectl up ended:\n{self.log.read_text()}")
        return "Panel: " in self.log.read_text()
