"""A throwaway Marquee: a Debian root with sshd and Docker, in namespaces of its own."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import IO, Literal

import psutil

from lab import debian
from lab.shell import LabError, free_port, run, succeeds, wait_for

SSH_USER = "deploy"
CLEAN_ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}
BOOT_SCRIPT = Path(__file__).with_name("boot.sh")
FIRST_BOOT = Path(__file__).with_name("first-boot.sh")
# The first three have Docker: as Debian packages it, behind ufw, or with the containerd image store
# of a fresh Docker 29. The last two have only sshd, sudo and Python.
Kind = Literal["plain", "ufw", "containerd", "bare", "systemd"]
BARE = ("bare", "systemd")


def enter(init_pid: int) -> list[str]:
    """The prefix that runs a command as root on a Marquee. It works while its link is cut."""
    return ["nsenter", f"--target={init_pid}", "--net", "--mount", "--pid", "--uts", "--ipc"]


class Marquee:
    def __init__(
        self, name: str, folder: Path, link: str, address: str, gateway: str, kind: Kind
    ) -> None:
        self.kind = kind
        self.root = debian.bare_root(kind == "systemd") if kind in BARE else debian.marquee_root()
        self.name = name
        self.folder = folder
        self.link = link
        self.address = address
        self.gateway = gateway
        self.root_domain = f"{name}.localhost"
        self.https_port = free_port()
        self.init_pid = 0
        self._machine: subprocess.Popen[bytes] | None = None

    def boot(self, public_key: str) -> None:
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "boot.log").open("a") as log:
            self.init_pid = self._launch(public_key, log)
        peer = ("peer", "name", "eth0", "netns", str(self.init_pid))
        run("ip", "link", "add", self.link, "type", "veth", *peer)
        run("ip", "address", "add", self.gateway, "peer", self.address, "dev", self.link)
        # One peer and no default route: nothing on a Marquee can reach the outside.
        self.sh(f"ip address add {self.address} peer {self.gateway} dev eth0; ip link set eth0 up")
        self.set_link(up=True)
        self._start_services()

    def _boot_arguments(self, public_key: str) -> list[str]:
        return [str(self.root), self.name, self.link, public_key, FIRST_BOOT.read_text()]

    def _launch(self, public_key: str, log: IO[str]) -> int:
        """Start its init, and return that process's id."""
        # The init ends when its stdin does, so the Marquee cannot outlive this process.
        self._machine = machine = subprocess.Popen(
            [
                *("unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--kill-child"),
                *("sh", str(BOOT_SCRIPT), *self._boot_arguments(public_key)),
            ],
            cwd=self.folder,
            env=CLEAN_ENV,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
        assert machine.stdout
        if machine.stdout.readline() != b"booted\n":
            raise LabError(f"{self.name} did not boot:\n{Path(log.name).read_text()}")
        return psutil.Process(machine.pid).children()[0].pid

    def _start_services(self) -> None:
        if self.kind == "ufw":
            self.sh("ufw limit ssh; ufw --force enable")
        if self.sh("command -v dockerd || true"):
            self.start_docker()

    def power_off(self) -> None:
        if self._machine:
            succeeds("ip", "link", "delete", self.link)
            with contextlib.suppress(LabError):
                self.sh("docker ps -q --filter status=paused | xargs -r docker unpause")
            with contextlib.suppress(ProcessLookupError):
                if self.init_pid:
                    os.kill(self.init_pid, signal.SIGKILL)
            self._machine.communicate()
            self._machine, self.init_pid = None, 0

    def sh(self, script: str, stdin: str = "") -> str:
        return run(*enter(self.init_pid), "sh", "-ec", script, env=CLEAN_ENV, input=stdin).strip()

    def load(self, archive: Path) -> None:
        with archive.open("rb") as file:
            run(*enter(self.init_pid), "docker", "load", env=CLEAN_ENV, stdin=file)

    def set_link(self, up: bool) -> None:
        run("ip", "link", "set", self.link, "up" if up else "down")

    def start_docker(self) -> None:
        if self.kind == "containerd" and not self.sh("pgrep -x containerd || true"):
            self._use_containerd()
        self.sh("setsid --fork dockerd </dev/null >>/var/log/dockerd.log 2>&1")
        docker_info = (*enter(self.init_pid), "docker", "info")
        wait_for(lambda: succeeds(*docker_info, env=CLEAN_ENV), f"Docker on {self.name}")

    def _use_containerd(self) -> None:
        """Run it as a service of its own, so that the images lie in /var/lib/containerd."""
        config = json.loads(self.sh("cat /etc/docker/daemon.json"))
        config["features"] = {"containerd-snapshotter": True}
        self.sh("cat >/etc/docker/daemon.json", json.dumps(config))
        self.sh("setsid --fork containerd </dev/null >>/var/log/containerd.log 2>&1")
        wait_for(lambda: self.sh("find /run -name containerd.sock"), f"containerd on {self.name}")

    def stop_docker(self) -> None:
        self.sh("pid=$(cat /run/docker.pid); kill $pid; while [ -e /proc/$pid ]; do sleep .1; done")

    @property
    def host_key(self) -> str:
        return self.sh("cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")
