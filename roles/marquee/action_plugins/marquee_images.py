"""Give the Marquee the images that it lacks."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleet.agents.config import Registry
from fleet.agents.providers import PROVIDERS, provider_named
from fleet.agents.providers.entry import Provider
from fleet.deploy.failures import Cause, StepError
from fleet.marquees import images
from fleet.settings import MB, settings
from plugin_utils.action import Action, Result
from plugin_utils.connection import CommandError

DOCUMENTATION = """
module: marquee_images
short_description: Give a Marquee the images that it lacks
description:
  - Each comes from an archive, from a registry, or from a build on the host, in that order.
  - An image that is replaced keeps the tag PROVIDER-previous.
options:
  archives:
    description: Archives from `docker save`. One is sent when the host's image ids differ.
    type: list
    elements: str
    default: []
  providers:
    description: The providers whose runtime images the host should have.
    type: list
    elements: str
    default: []
  update:
    description: Also pull or build those that the host has already.
    type: bool
    default: true
  repository:
    description: Where to pull them from, as REPOSITORY:PROVIDER-latest. Empty means build.
    type: str
    default: ""
  registries_file:
    description: A JSON list of registry logins for that pull.
    type: str
    default: ""
  pinned:
    description: Provider and image id. That image is put back, and is not updated.
    type: dict
    default: {}
  installation:
    description: Whose images these are. Maintenance removes only its own.
    type: str
    required: true
  free_disk_mb:
    description: The room on Docker's disk, if it is known. An archive that does not fit is refused.
    type: raw
"""

LISTING = "docker images --no-trunc --format '{{.Repository}}:{{.Tag}} {{.ID}}'"


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> Result:
        self.args = args
        self.problems: dict[str, str] = {}
        self.pinned = {provider_named(name).image: id_ for name, id_ in args["pinned"].items()}
        before = self.before = self._tags()
        try:
            would_change = self._deliver()
        finally:
            after = self._settle(before)  # also after a failure, or an old image would be lost
        found = {
            name: {"image_id": after[provider.image], "replaced": before.get(provider.image, "")}
            for name, provider in PROVIDERS.items()
            if provider.image in after
        }
        return {
            "changed": would_change if self.check_mode else after != before,
            "facts": {"images": found, "image_problems": self.problems},
            "notices": list(self.problems.values()),
            "runtime_images": [PROVIDERS[name].image for name in found],
        }

    def _deliver(self) -> bool:
        covered, changes = set(self.pinned), []
        for archive in (Path(name).expanduser() for name in self.args["archives"]):
            offered = images.archive_contents(archive)
            covered |= offered.keys()
            if any(
                self.before.get(t) not in offered[t] for t in offered.keys() - self.pinned.keys()
            ):
                changes.append(self.check_mode or self._send(archive))
        for provider in map(provider_named, self.args["providers"]):
            pulling = self.args["repository"]
            stays = provider.image in self.before and not self.args["update"]
            if stays or provider.image in covered or (not pulling and self._is_current(provider)):
                continue
            try:
                get = self._pull if pulling else self._build
                changes.append(self.check_mode or get(provider))
            except CommandError as error:
                # One provider's broken installer must not cost the Marquee the others.
                said = " ".join(error.result["msg"].splitlines()[-3:])[-400:]
                verb = "pulled" if pulling else "built"
                self.problems[provider.name] = (
                    f"The {provider.name} image could not be {verb}: {said}"
                )
        return bool(changes)

    def _send(self, archive: Path) -> bool:
        size = archive.stat().st_size
        free = self.args["free_disk_mb"]
        # Docker unpacks the archive before it stores the layers.
        needed = 2 * size // MB + settings().min_free_disk_mb
        if free is not None and int(free) < needed:
            message = f"The Marquee's disk is nearly full: {archive.name} needs {needed} MB free."
            raise StepError(Cause.LOW_DISK, message)

        def chunks() -> Iterator[bytes]:
            with archive.open("rb") as file:
                while chunk := file.read(MB):
                    yield chunk
                    self.report(f"Sending {archive.name}: {file.tell() // MB} of {size // MB} MB")
            self.report(f"Unpacking {archive.name}", always=True)

        self.marquee.feed("docker load --quiet", chunks())
        return True

    def _pull(self, provider: Provider) -> bool:
        file = self.args["registries_file"]
        logins = [Registry(**each) for each in json.loads(Path(file).read_text())] if file else []
        source = f"{self.args['repository']}:{provider.name}-latest"
        self.marquee.pull(source, logins)
        self._shell(shlex.join(["docker", "tag", source, provider.image]))
        self._shell(shlex.join(["docker", "rmi", source]))
        return True

    def _is_current(self, provider: Provider) -> bool:
        where = f"--filter=label={images.RECIPE_LABEL}={images.recipe(provider)}"
        return bool(self._shell(shlex.join(["docker", "images", "--quiet", where, provider.image])))

    def _build(self, provider: Provider) -> bool:
        command = images.build_command(provider, settings().base_image, "-")
        if provider.image in self.before:
            command.append(f"--cache-from={provider.image}")
        self.marquee.feed(
            shlex.join(command), [images.build_context()], f"Building {provider.name}"
        )
        return True

    def _settle(self, before: dict[str, str]) -> dict[str, str]:
        if self.check_mode:
            return before
        after, commands = self._tags(), []
        for tag, image_id in after.items():
            if self.pinned.get(tag, image_id) != image_id:
                commands.append(shlex.join(["docker", "tag", self.pinned[tag], tag]))
            elif before.get(tag, image_id) != image_id and tag.endswith("-latest"):
                previous = tag.removesuffix("latest") + "previous"
                commands.append(shlex.join(["docker", "tag", before[tag], previous]))
        if arrived := set(after.values()) - set(before.values()):
            # Maintenance removes only images that are listed here.
            record = f"~/.genie-fleet/loaded/{shlex.quote(self.args['installation'])}"
            commands.append(
                f"mkdir -p ~/.genie-fleet/loaded && echo {shlex.join(arrived)} >>{record}"
            )
        if not commands:
            return after
        self._shell(" && ".join(commands))
        return self._tags()

    def _shell(self, command: str) -> str:
        return self.marquee.run(command)[0]

    def _tags(self) -> dict[str, str]:
        """List the tags and ids of our images. Others may come and go meanwhile."""
        listed = dict(
            line.split() for line in self._shell(LISTING).splitlines() if " sha256:" in line
        )
        ours = {tag for name in self.args["archives"] for tag in _tags_in(name)}
        return {t: i for t, i in listed.items() if t in ours or t.startswith("genie-runtime:")}


def _tags_in(archive: str) -> list[str]:
    return list(images.archive_contents(Path(archive).expanduser()))
