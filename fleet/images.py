"""The images that run on a Marquee."""

import json
import tarfile
from pathlib import Path

from fleet import assets
from fleet.providers.entry import Provider

TRAEFIK_VERSION = "3.7.1"
TRAEFIK_IMAGE = f"traefik:v{TRAEFIK_VERSION}"


def build_command(provider: Provider, base: str | None = None) -> list[str]:
    return [
        *("docker", "build", "--tag", provider.image),
        *("--build-arg", f"INSTALL_CLI={provider.install}"),
        *(("--build-arg", f"BASE={base}") if base else ()),
        str(assets.RUNTIME),
    ]


def archive_contents(archive: Path) -> dict[str, str]:
    """The image id behind each tag in a `docker save` archive."""
    with tarfile.open(archive) as tar:
        manifest = json.load(tar.extractfile("manifest.json"))  # type: ignore[arg-type]
    return {
        tag: f"sha256:{Path(image['Config']).stem}"
        for image in manifest
        for tag in image["RepoTags"]
    }
