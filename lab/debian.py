"""Debian roots from mmdebstrap, through this machine's own mirror and apt settings."""

from pathlib import Path

from lab.cache import cached
from lab.shell import run

SUITE = "trixie"
MARQUEE_PACKAGES = (
    "docker.io,docker-cli,docker-compose,docker-registry,openssh-server,rsync,python3,"
    "iptables,iproute2,sudo,procps,tini,ca-certificates,e2fsprogs,apache2-utils,ufw,fish,tcsh"
)
# A server as it is rented. The last three are what the lab boots and inspects it with.
BARE_PACKAGES = "openssh-server,sudo,python3,ca-certificates,iproute2,procps,tini"
WITH_SYSTEMD = ",systemd,systemd-sysv,dbus,libpam-systemd"
# What a Marquee's setup installs, and what the manual has an operator install.
MIRRORED_PACKAGES = (
    "docker.io docker-cli docker-compose docker-buildx rsync iptables apparmor python3-apt "
    "postgresql redis-server restic python3-venv ufw"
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


def bare_root(systemd: bool = False) -> Path:
    """Beside it, `packages` holds what can be installed on it."""
    installed = BARE_PACKAGES + (WITH_SYSTEMD if systemd else "")

    def build(folder: Path) -> None:
        (folder / "packages").mkdir()
        archives = '"$1"/var/cache/apt/archives/*.deb'
        download = (
            f'rm {archives}; chroot "$1" apt-get install --yes --download-only {MIRRORED_PACKAGES}'
            f" && cp {archives} {folder}/packages"
        )
        bootstrap(folder / "root", installed, f"--customize-hook={download}")

    name = "systemd-root" if systemd else "bare-root"
    return cached(name, [SUITE, installed, MIRRORED_PACKAGES], build) / "root"
