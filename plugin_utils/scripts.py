"""Put together what is sent to a Marquee. Nothing here runs it.

A role's script is a file that declares its inputs as `: "${name?}"`. They reach it as environment
variables, so no value is ever part of its text. The functions of host/lib are put in front of it.
"""

import json
import shlex
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import Any

from fleet.agents.providers import PROVIDERS
from fleet.deploy.genie_file import packaged_image
from fleet.genies import volumes
from fleet.settings import settings
from host import guard
from plugin_utils.attempt import Attempt

HOST = Path(guard.__file__).parent
LOOK_SECONDS = 60


class Access(StrEnum):
    """How host/guard.py lets a script at the project."""

    CLAIM = "claim"  # a deploy's first step, which takes the project's name
    ENTER = "enter"  # a teardown's first step
    CHANGE = "change"  # a later step, refused once a newer run has begun
    TOUCH = "touch"  # the same, for a script that need not know what Docker has
    HOLD = "hold"  # under the lock but with no generation, for what concerns the volumes alone
    PULL = "pull"  # for what is slow: with no lock, and ended by a newer run
    LOOK = "look"  # read-only


def program(module: ModuleType, request: Mapping[str, Any]) -> str:
    """Return the source of a program in host/, with the call that runs it on this request."""
    source = Path(str(module.__file__)).read_text()
    return f"{source}\nmain(json.loads({json.dumps(request)!r}))\n"


def guard_request(
    attempt: Attempt, access: Access, script: str, inputs: Mapping[str, Any], check_mode: bool
) -> dict[str, Any]:
    """Describe one of the genie_chat role's scripts to host/guard.py."""
    target, seconds = attempt.target, attempt.seconds_left
    names = ("project", "container", "network", "host_name")
    told = ("image", "has_own_image", "run", "copy", "orphan", "staged_mb", "start_empty")
    variables = {
        **target.owner,
        **{name: getattr(target, name) for name in names},
        **{name: getattr(attempt, name) for name in told},
        "packages": " ".join(attempt.packages),
        "packaged_image": packaged_image(target.agent),
        "volumes": " ".join(target.volumes),
        "expected_volume": attempt.expected_volume,
        "unlabelled_volume": attempt.unlabelled_volume,
        "missing_text": volumes.MISSING,
        "replaced_text": volumes.REPLACED,
        "min_free_disk_mb": settings().min_free_disk_mb,
        "check_mode": check_mode,
        **_volume_programs(script),
    }
    return {
        "access": access.value,
        "check_mode": check_mode,
        "library": _library("common", "engine", "routes", "project", "volumes"),
        "script": script,
        "input": "",
        "variables": _as_text({**inputs, **variables}),
        "owner": target.owner,
        "project": target.project,
        "generation": attempt.generation,
        "run": attempt.run,
        "siblings": attempt.siblings,
        # A panel's chat may never have got its project's name. A hand run is told that it erred.
        "may_be_foreign": attempt.by_job and attempt.operation != "deploy",
        "seconds": min(seconds, LOOK_SECONDS) if access == Access.LOOK else seconds,
        "stall_seconds": settings().copy_stall_seconds,
    }


def marquee_command(script: str, inputs: Mapping[str, Any], check_mode: bool) -> str:
    """Return the command that runs one of the marquee role's scripts. Its inputs are visible."""
    variables = _as_text({**inputs, "mark_format": guard.VOLUME_MARK, "check_mode": check_mode})
    assignments = [f"{name}={value}" for name, value in variables.items()]
    library = _library("common", "routes", "edge")
    return shlex.join(["env", *assignments, "sh", "-euc", library + script])


def look_request(https_port: int, suspects: Mapping[str, str]) -> dict[str, Any]:
    """Describe a look at a Marquee to host/facts.py or host/survey.py."""
    given = {"https_port": https_port, "suspects": suspects}
    return given | {"mark_format": guard.VOLUME_MARK, "library": _library("engine")}


def _library(*names: str) -> str:
    return "".join((HOST / "lib" / f"{name}.sh").read_text() for name in names)


def _as_text(variables: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in variables.items()
    }


def _volume_programs(script: str) -> dict[str, str]:
    """Give a script the programs that it runs inside the data volume, if it declares them."""
    found = {
        name: (HOST / f"{name}.py").read_text()
        for name in ("volume_secrets", "volume_unpack")
        if f"${{{name}" in script
    }
    paths = [f"home/{path}" for each in PROVIDERS.values() for path in each.secret_paths]
    secret_files = {
        # Without the runtime's record of them, the next start writes the credentials afresh.
        "paths": [*paths, ".genie/credentials.json"],
        "settings": {
            f"home/{file}": keys
            for each in PROVIDERS.values()
            for file, keys in each.secret_settings.items()
        },
    }
    return found | {"secret_files": json.dumps(secret_files)}
