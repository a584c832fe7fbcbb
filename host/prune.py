"""Runs on the Marquee: remove one installation's long-stopped containers and replaced images.

The controller pipes this file to python3, so it uses the standard library of Python 3.8 alone.
Docker's own prunes will not do: they count from a container's creation, and know no owner.
"""

from __future__ import annotations

import json
import subprocess
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

LOADED = Path.home() / ".genie-fleet/loaded"


def docker(*arguments: str, check: bool = True) -> list[str]:
    command = ["docker", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=check)
    return done.stdout.splitlines()


def stale_containers(installation: str, seconds: float) -> list[str]:
    ours = f"--filter=label=genie-fleet.installation={installation}"
    stale = []
    for container in docker("ps", "--quiet", "--filter=status=exited", ours):
        for finished in docker("inspect", "--format={{.State.FinishedAt}}", container, check=False):
            stopped_for = datetime.now(timezone.utc) - datetime.fromisoformat(
                finished[:19] + "+00:00"
            )
            if stopped_for.total_seconds() > seconds:
                stale.append(container)
    return stale


def replaced_images(installation: str) -> list[str]:
    record = LOADED / installation
    ours = record.read_text().split() if record.exists() else []
    untagged = docker("images", "--quiet", "--no-trunc", "--filter=dangling=true")
    built = f"--filter=label=genie-fleet.built-by={installation}"
    # Those with an Agent's packages come first, since each keeps its base from being removed.
    packaged = docker("images", "--quiet", "--no-trunc", "--filter=dangling=true", built)
    return packaged + [image for image in untagged if image in ours and image not in packaged]


def prune(request: dict[str, Any]) -> list[str]:
    # A gateway that an update has replaced, once its last call has ended.
    ended = docker(
        "ps", "--quiet", "--filter=status=exited", "--filter=name=^genie-gateway-ending-"
    )
    removals = [
        *(("container", each) for each in ended),
        *(
            ("container", each)
            for each in stale_containers(request["installation"], float(request["seconds"]))
        ),
        *(("image", each) for each in replaced_images(request["installation"])),
    ]
    # Never forced, so Docker refuses whatever has come into use since.
    return [
        f"{kind} {name}"
        for kind, name in removals
        if request["dry"] or docker(kind, "rm", name, check=False)
    ]


def main(request: dict[str, Any]) -> None:
    try:
        reply = {"rc": 0, "stdout": json.dumps({"removed": prune(request)})}
    except subprocess.CalledProcessError as error:
        reply = {"rc": error.returncode, "stderr": error.stderr}
    except subprocess.TimeoutExpired:
        reply = {"rc": 124, "stderr": "Docker does not answer."}
    print(json.dumps(reply))
