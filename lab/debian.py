"""Debian roots from mmdebstrap, through this machine's own mirror and apt settings."""

import hashlib
from pathlib import Path

from lab.cache import cached
from lab.shell import run

SUITE = "trixie"
MARQUEE_PACKAGES = (
    "docker.io,docker-cli,docker-compose,docker-registry,openssh-server,rsync,python3,"
    "iptables,iproute2,sudo,procps,tini,ca-certificates,e2fsprogs,apache2-utils"
)
# A server as it is rented. The last three are what the lab boots and inspects it with.
BARE_PACKAGES = "openssh-server,sudo,python3,iproute2,procps,tini"
MIRRORED_PACKAGES = (
    "docker.io docker-cli docker-compose docker-buildx rsync iptables apparmor python3-apt"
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


def bare_root() -> Path:
    """Beside it, `mirror` is an apt repository with what a Marquee's setup installs."""

    def build(folder: Path) -> None:
        mirror = folder / "mirror"
        mirror.mkdir()
        download = (
            f'rm "$1"/var/cache/apt/archives/*.deb; chroot "$1" apt-get install --yes '
            f'--download-only {MIRRORED_PACKAGES} && cp "$1"/var/cache/apt/archives/*.deb {mirror}'
        )
        bootstrap(folder / "root", BARE_PACKAGES, f"--customize-hook={download}")
        (mirror / "Packages").write_text("\n".join(map(index_entry, mirror.glob("*.deb"))))

    return cached("bare-root", [SUITE, BARE_PACKAGES, MIRRORED_PACKAGES], build) / "root"


def index_entry(package: Path) -> str:
    content = package.read_bytes()
    return (
        f"{run('dpkg-deb', '--field', package)}Filename: ./{package.name}\n"
        f"Size: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
    )
