"""Archives of the images that a Marquee needs. Official bases are used where a registry answers."""

import shutil
import ssl
from pathlib import Path

from fleet.agents.providers import PROVIDERS
from fleet.agents.providers.entry import Provider
from fleet.marquees.images import build_command, recipe
from fleet.settings import Settings
from lab import debian
from lab.builder import builder
from lab.cache import cached
from lab.shell import LabError, run, succeeds

OFFICIAL_BASE: str = Settings.model_fields["base_image"].default
TRAEFIK_IMAGE: str = Settings.model_fields["traefik_image"].default
# Where no registry answers, conda-forge's newest build goes by that image's name.
STAND_IN_TRAEFIK = "3.7.1"
LAB_BASE = "genie-lab-base:used"
BOOTSTRAPPED_BASE = f"genie-lab-base:{debian.SUITE}"


def archives(every_provider: bool = False) -> list[Path]:
    """Claude Code alone is enough for most tests, and quicker to build."""
    installable = [provider for provider in PROVIDERS.values() if provider.from_registry]
    return [traefik_archive(), runtime_archive(installable if every_provider else installable[:1])]


def runtime_archive(providers: list[Provider]) -> Path:
    """One archive for all, since they share most of their layers."""

    def build(folder: Path) -> None:
        with builder() as env:
            base = _base_image(folder, env)
            for provider in providers:
                run(*build_command(provider, base), "--network=host", env=env)
            # With its base, so that a Marquee can build it again with no route out.
            run("docker", "tag", base, LAB_BASE, env=env)
            tags = [LAB_BASE, *(provider.image for provider in providers)]
            run("docker", "save", "-o", folder / "image.tar", *tags, env=env)

    name = "image-providers" if providers[1:] else f"image-{providers[0].name}"
    return cached(name, map(recipe, providers), build) / "image.tar"


def traefik_archive() -> Path:
    def build(folder: Path) -> None:
        with builder() as env:
            if not _pull(TRAEFIK_IMAGE, env):
                _import_traefik(folder / "work", env)
            run("docker", "save", "-o", folder / "image.tar", TRAEFIK_IMAGE, env=env)

    return cached("image-traefik", [TRAEFIK_IMAGE], build) / "image.tar"


def _pull(image: str, env: dict[str, str]) -> bool:
    return succeeds("docker", "pull", image, env=env, timeout=300)


def _base_image(folder: Path, env: dict[str, str]) -> str:
    for image in (OFFICIAL_BASE, BOOTSTRAPPED_BASE):
        if succeeds("docker", "image", "inspect", image, env=env):
            return image
    if _pull(OFFICIAL_BASE, env):
        return OFFICIAL_BASE
    # npm and pip have to trust whatever this machine trusts to reach its package mirrors.
    trusted = "/etc/ssl/build-machine.pem"
    bundle = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    root = folder / "base.tar"
    debian.bootstrap(root, "ca-certificates", f"--customize-hook=upload {bundle} {trusted}")
    change = f"ENV NODE_EXTRA_CA_CERTS={trusted} PIP_CERT={trusted}"
    run("docker", "import", "--change", change, root, BOOTSTRAPPED_BASE, env=env)
    root.unlink()
    return BOOTSTRAPPED_BASE


def _import_traefik(work: Path, env: dict[str, str]) -> None:
    if not shutil.which("micromamba"):
        raise LabError(f"No registry serves {TRAEFIK_IMAGE}, and micromamba is not installed.")
    run(
        *("micromamba", "create", "--yes", "--prefix", work / "conda", "--override-channels"),
        *("--channel", "conda-forge", f"traefik={STAND_IN_TRAEFIK}"),
    )
    root = work / "root"
    (root / "lib64").mkdir(parents=True)
    shutil.copy(work / "conda/bin/traefik", root)
    shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    run("tar", "-C", root, "-cf", work / "root.tar", ".")
    change = 'ENTRYPOINT ["/traefik"]'
    run("docker", "import", "--change", change, work / "root.tar", TRAEFIK_IMAGE, env=env)
    shutil.rmtree(work)
