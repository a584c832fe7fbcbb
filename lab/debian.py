"""Debian roots from mmdebstrap, through this machine's own mirror and apt settings."""

from pathlib import Path

from lab.cache import cached
from lab.shell import run

SUITE = "trixie"
MARQUEE_PACKAGES = (
    "docker.io,docker-cli,docker-compose,docker-registry,openssh-server,rsync,python3,"
    "iptables,iproute2,sudo,procps,tini,ca-certificates,e2fsprogs,apache2-utils"
)


def bootstrap(target: Path, packages: str, *options: str) -> None:
    apt_options = [
        f"--aptopt={line}"
        for line in run("apt-config", "dump", "Acquire").splitlines()
        if line.startswith(("Acquire::Check-", "Acquire::http::Proxy", "Acquire::Retries"))
    ]
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    # Its own mount namespace, so that an interrupted build leaves no /dev or /proc mounted.
    run(
        *("unshare", "--mount", "mmdebstrap", "--variant=minbase", f"--include={packages}"),
        *(*apt_options, *options, SUITE, str(target), *mirrors[:1]),
    )


def marquee_root() -> Path:
    def build(folder: Path) -> None:
        bootstrap(folder / "root", MARQUEE_PACKAGES)

    return cached("marquee-root", [SUITE, MARQUEE_PACKAGES], build) / "root"
