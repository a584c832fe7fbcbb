"""Give the Marquee the images that it lacks."""

import contextlib
import json
import shlex
from collections.abc import Iterable, Iterator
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
    description: Archives from `docker save`. One is sent when the host's images differ.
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
  traefik_image:
    description: Pulled with those logins too, if the host lacks it. So is a build's base.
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

RUNTIME = "genie-runtime:"
# Holds an image while its replacement arrives. The containerd store forgets one that has no name.
OUTGOING = "-outgoing"


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> Result:
        self.args = args
        self.problems: dict[str, str] = {}
        self.notices: list[str] = []
        self.pinned = {provider_named(name).image: id_ for name, id_ in args["pinned"].items()}
        self.archives = [images.read_archive(Path(name).expanduser()) for name in args["archives"]]
        file = args["registries_file"]
        self.logins = [Registry(**r) for r in json.loads(Path(file).read_text())] if file else []
        self.architecture = self._shell("docker version --format '{{.Server.Arch}}'")
        before = self.before = self._tags()
        try:
            would_change = self._deliver()
        finally:
            after = self._settle()  # also after a failure, or an old image would be lost
        found = {
            name: {"image_id": after[provider.image], "replaced": before.get(provider.image, "")}
            for name, provider in PROVIDERS.items()
            if provider.image in after
        }
        if args["traefik_image"] and not self.check_mode:
            self._pull_if_missing(args["traefik_image"])
        return {
            "changed": would_change if self.check_mode else after != before,
            "facts": {"images": found, "image_problems": self.problems},
            "notices": [*self.notices, *self.problems.values()],
            "runtime_images": [PROVIDERS[name].image for name in found],
        }

    def _deliver(self) -> bool:
        covered, wanted, changes = set(self.pinned), set(self.args["providers"]), []
        for archive in self.archives:
            tags = archive.contents.keys() - self.pinned.keys()
            if archive.architectures - {self.architecture}:
                built_for = ", ".join(sorted(archive.architectures))
                self.notices.append(
                    f"{archive.path.name} was not sent: it is for {built_for}, "
                    f"and the Marquee is {self.architecture}."
                )
                wanted |= {name for name, each in PROVIDERS.items() if each.image in tags}
                continue
            covered |= tags
            if any(self._content(tag) != archive.contents[tag] for tag in tags):
                changes.append(self.check_mode or self._send(archive))
        for provider in (each for each in PROVIDERS.values() if each.name in wanted):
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

    def _send(self, offered: images.Archive) -> bool:
        archive = offered.path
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

        self._hold(offered.contents)
        self.marquee.feed("docker load --quiet", chunks())
        return True

    def _pull(self, provider: Provider) -> bool:
        source = f"{self.args['repository']}:{provider.name}-latest"
        self.marquee.pull(source, self.logins)
        self._hold([provider.image])
        self._shell(shlex.join(["docker", "tag", source, provider.image]))
        self._shell(shlex.join(["docker", "rmi", source]))
        return True

    def _pull_if_missing(self, image: str) -> None:
        """Pull it with the Marquee's logins. Failing that, Docker tries when it needs the image."""
        if self.logins and not self._inspect(image, "{{.Id}}"):
            with contextlib.suppress(CommandError):  # the SSH user may have a login of its own
                self.marquee.pull(image, self.logins)

    def _is_current(self, provider: Provider) -> bool:
        label = f'{{{{index .Config.Labels "{images.RECIPE_LABEL}"}}}}'
        found = self._inspect(provider.image, f"{label} {{{{.Architecture}}}}")
        return found == f"{images.recipe(provider)} {self.architecture}"

    def _content(self, tag: str) -> list[Any]:
        found = self._inspect(tag, "[{{json .RootFS.Layers}}, {{json .Config}}]")
        return images.content(*json.loads(found)) if found else []

    def _inspect(self, image: str, template: str) -> str:
        command = shlex.join(["docker", "image", "inspect", "--format", template, image])
        return self._shell(f"{command} || true")

    def _build(self, provider: Provider) -> bool:
        command = images.build_command(provider, settings().base_image, "-")
        if provider.image in self.before:
            command.append(f"--cache-from={provider.image}")
        self._pull_if_missing(settings().base_image)
        self._hold([provider.image])
        self.marquee.feed(
            shlex.join(command), [images.build_context()], f"Building {provider.name}"
        )
        return True

    def _hold(self, tags: Iterable[str]) -> None:
        for tag in tags:
            is_runtime = tag.startswith(RUNTIME)
            if is_runtime and tag in self.before and tag + OUTGOING not in self.before:
                self._shell(shlex.join(["docker", "tag", tag, tag + OUTGOING]))

    def _settle(self) -> dict[str, str]:
        """Put pinned images back and name the replaced ones, also those of a run that was cut."""
        if self.check_mode:
            return self.before
        after, commands = self._tags(), []
        for tag, image_id in after.items():
            outgoing = after.get(tag + OUTGOING, image_id)
            if self.pinned.get(tag, image_id) != image_id:
                commands.append(shlex.join(["docker", "tag", self.pinned[tag], tag]))
            elif outgoing != image_id and tag.endswith("-latest"):
                previous = tag.removesuffix("latest") + "previous"
                commands.append(shlex.join(["docker", "tag", tag + OUTGOING, previous]))
        commands += [
            shlex.join(["docker", "rmi", "--force", tag]) for tag in after if tag.endswith(OUTGOING)
        ]
        if arrived := set(after.values()) - set(self.before.values()):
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
        ours = {tag for archive in self.archives for tag in archive.contents}
        return {t: i for t, i in listed.items() if t in ours or t.startswith(RUNTIME)}
