"""What the tests need from npm, installed once by the runtime image's own npm."""

import json
import subprocess
import tarfile
from pathlib import Path
from typing import Any

from fleet.agents.providers import PROVIDERS
from lab import images
from lab.builder import builder
from lab.cache import cached
from lab.shell import run, succeeds

VITE, WEBHOOKS = "8.4.6", "7.6.1"


def vite() -> Path:
    """A tar of the Vite project `app`, since a lab Genie has no route to a registry."""
    return _installed("vite", VITE)


def github_webhooks() -> dict[str, list[dict[str, Any]]]:
    """The example payloads of GitHub's documentation by event, as Octokit collects them."""
    package = "@octokit/webhooks-examples"
    with tarfile.open(_installed(package, WEBHOOKS)) as archive:
        file = archive.extractfile(f"app/node_modules/{package}/api.github.com/index.json")
        assert file
        return {each["name"]: each["examples"] for each in json.load(file)}


def _installed(package: str, version: str) -> Path:
    def build(folder: Path) -> None:
        image, images_archive = PROVIDERS["claude-code"].image, images.archives()[-1]
        install = f"mkdir app; cd app; npm install {package}@{version} >&2; tar -cC .. app"
        with builder() as env, (folder / "app.tar").open("wb") as file:
            if not succeeds("docker", "image", "inspect", image, env=env):
                run("docker", "load", "--input", images_archive, env=env)
            container = ("--rm", "--network=host", "--workdir=/tmp", "--entrypoint=sh", image)
            command = ["docker", "run", *container, "-ec", install]
            subprocess.run(command, env=env, stdout=file, check=True)

    return cached(package.rpartition("/")[2], [version], build) / "app.tar"
