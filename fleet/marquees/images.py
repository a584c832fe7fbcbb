"""The images that run on a Marquee."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet import assets
from fleet.agents.providers.entry import Provider
from fleet.errors import FleetError

RECIPE_LABEL = "genie-fleet.recipe"


def sources() -> list[Path]:
    found = sorted(assets.RUNTIME.rglob("*"))
    return [path for path in found if path.is_file() and "__pycache__" not in path.parts]


def recipe(provider: Provider) -> str:
    """Changes whenever this release would build the image differently."""
    parts = [provider.install.encode(), *(path.read_bytes() for path in sources())]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def build_command(provider: Provider, base: str, context: str = "") -> list[str]:
    return [
        *("docker", "build", "--tag", provider.image),
        *("--label", f"{RECIPE_LABEL}={recipe(provider)}"),
        *("--build-arg", f"INSTALL_CLI={provider.install}"),
        *("--build-arg", f"BASE={base}"),
        context or str(assets.RUNTIME),
    ]


def build_context() -> bytes:
    packed = io.BytesIO()
    # Docker takes a stream that begins with a PAX header for a Dockerfile.
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path in sources():
            tar.add(path, str(path.relative_to(assets.RUNTIME)))
    return packed.getvalue()


@dataclass(frozen=True)
class Archive:
    """What `docker save` wrote."""

    path: Path
    contents: dict[str, list[Any]]  # by tag
    architectures: set[str]


def read_archive(path: Path) -> Archive:
    try:
        with tarfile.open(path) as tar:

            def document(name: str) -> Any:
                return json.load(tar.extractfile(name) or io.BytesIO())

            configs = {
                tag: document(image["Config"])
                for image in document("manifest.json")
                for tag in image["RepoTags"] or ()
            }
        contents = {
            tag: content(each["rootfs"]["diff_ids"], each.get("config") or {})
            for tag, each in configs.items()
        }
        return Archive(path, contents, {each["architecture"] for each in configs.values()})
    except (OSError, KeyError, ValueError, tarfile.TarError):
        raise FleetError(f"{path} is not an archive from `docker save`.") from None


def content(layers: list[str], config: Mapping[str, Any]) -> list[Any]:
    """Sum up what an image is. Its id will not do, since each image store gives it another."""
    kept = ("Cmd", "Entrypoint", "Env", "Labels", "User", "WorkingDir")
    return [layers, *(config.get(name) or None for name in kept)]
