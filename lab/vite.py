"""A Vite project with its dependencies, since a lab Genie has no route to a registry."""

import subprocess
from pathlib import Path

from fleet.agents.providers import PROVIDERS
from lab import images
from lab.builder import builder
from lab.cache import cached
from lab.shell import run, succeeds

VERSION = "8.4.6"


def archive() -> Path:
    """A tar of the folder `app`, installed by the runtime image's own npm."""

    def build(folder: Path) -> None:
        image, images_archive = PROVIDERS["claude-code"].image, images.archives()[-1]
        install = f"mkdir app; cd app; npm install vite@{VERSION} >&2; tar -cC .. app"
        with builder() as env, (folder / "app.tar").open("wb") as file:
            if not succeeds("docker", "image", "inspect", image, env=env):
                run("docker", "load", "--input", images_archive, env=env)
            container = ("--rm", "--network=host", "--workdir=/tmp", "--entrypoint=sh", image)
            command = ["docker", "run", *container, "-ec", install]
            subprocess.run(command, env=env, stdout=file, check=True)

    return cached("vite", [VERSION], build) / "app.tar"
