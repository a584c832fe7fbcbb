"""The images that run on a Marquee."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

from fleet import assets
from fleet.agents.providers.entry import Provider
from fleet.errors import FleetError

TRAEFIK_VERSION = "3.7.1"
TRAEFIK_IMAGE = f"traefik:v{TRAEFIK_VERSION}"
RECIPE_LABEL = "genie-fleet.recipe"


def sources() -> list[Path]:
    found = sorted(assets.RUNTIME.rglob("*"))
    return [path for path in found if path.is_file() and "__pycache__" not in path.parts]


def recipe(provider: Provider) -> str:
    """Changes whenever this release would build the image differently."""
    parts = [provider.install.encode(), *(path.read_bytes() for path in sources())]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def build_command(provider: Provider, base: str = "", context: str = "") -> list[str]:
    return [
        *("docker", "build", "--tag", provider.image),
        *("--label", f"{RECIPE_LABEL}={recipe(provider)}"),
        *("--build-arg", f"INSTALL_CLI={provider.install}"),
        *(("--build-arg", f"BASE={base}") if base else ()),
        context or str(assets.RUNTIME),
    ]


def build_context() -> bytes:
    packed = io.BytesIO()
    # Docker takes a stream that begins with a PAX header for a Dockerfile.
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path in sources():
            tar.add(path, str(path.relative_to(assets.RUNTIME)))
    return packed.getvalue()


def archive_contents(archive: Path) -> dict[str, set[str]]:
    """List the tags of a `docker save` archive, with the ids that each may get.

    The id depends on the host's image store.
    """
    try:
        with tarfile.open(archive) as tar:
            files = {name: tar.extractfile(name) for name in tar.getnames() if "/" not in name}
            manifest = json.load(files["manifest.json"])  # type: ignore[arg-type]
            index = json.load(file)["manifests"] if (file := files.get("index.json")) else []
    except (OSError, KeyError, ValueError, tarfile.TarError):
        raise FleetError(f"{archive} is not an archive from `docker save`.") from None
    digests = {each["digest"] for each in index or ()}
    return {
        tag: {f"sha256:{Path(image['Config']).stem}", *digests}
        for image in manifest
        for tag in image["RepoTags"] or ()
    }
