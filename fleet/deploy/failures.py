"""Temporary or terminal: the one classifier, for jobs and for hand runs."""

import random
import re
from dataclasses import dataclass
from enum import StrEnum

from fleet.errors import FleetError
from fleet.settings import settings


class Cause(StrEnum):
    """What a step says about its own failure, when it knows."""

    BAD_INPUT = "bad-input"
    CRASHED = "crashed"
    DATA_MISSING = "data-missing"
    DOWNLOAD = "download"
    FOREIGN_PROJECT = "foreign-project"
    HAS_DATA = "has-data"
    INCOMPLETE = "incomplete"
    LOW_DISK = "low-disk"
    MARQUEE_UNAVAILABLE = "marquee-unavailable"
    NAME_CONFLICT = "name-conflict"
    NO_IMAGE = "no-image"
    NO_ROOT_DOMAIN = "no-root-domain"
    NOT_SET_UP = "not-set-up"
    OPEN_API = "open-api"
    PACKAGES = "packages"
    QUARANTINED = "quarantined"
    REPOSITORY = "repository"
    SETUP = "setup"
    STALE_GENERATION = "stale-generation"
    SUPERSEDED = "superseded"
    TRAEFIK_DOWN = "traefik-down"
    UNFUNDED = "unfunded"
    UNHEALTHY = "unhealthy"
    UNUSABLE_AGENT = "unusable-agent"


TEMPORARY_CAUSES = {
    Cause.CRASHED,
    Cause.DOWNLOAD,
    Cause.LOW_DISK,
    Cause.NAME_CONFLICT,
    Cause.QUARANTINED,
    Cause.REPOSITORY,
    Cause.STALE_GENERATION,
    Cause.SUPERSEDED,
    Cause.TRAEFIK_DOWN,
    Cause.UNHEALTHY,
}
# Timed out, hung up, killed, terminated, lost SSH. Any negative code is a signal too.
TEMPORARY_EXITS = {124, 129, 137, 143, 255}

HOST_KEY_CHANGED = "The Marquee's host key is not the trusted one."
NOT_SENT = "The files could not be sent."
# A text means what it says only where it can arise. A file can be "not found" and "denied" too.
SSH_TEXTS = {
    r"host key verification failed|host identification has changed": (
        f"{HOST_KEY_CHANGED} Find out why before you trust the new key."
    ),
    r"permission denied \(": (
        "The Marquee rejected the SSH key. Add its public half to the user's authorized_keys."
    ),
}
HOST_TEXTS = {
    r"permission denied while trying to connect to the docker": (
        "The SSH user may not use Docker. Add it to the docker group."
    ),
    r"python3: (command )?not found": "The Marquee has no python3. Install it there.",
}
PORT_TEXTS = {
    r"port is already allocated|address already in use": (
        "Another program holds the HTTPS port. Stop it, or give the Marquee another port."
    ),
}
REGISTRY_TEXTS = {
    r"manifest (unknown|for \S+ not found)|no matching manifest|no match for platform"
    r"|(failed to resolve|error from registry).*: not found$": (
        "The image does not exist. Check its name and tag."
    ),
    r"pull access denied|no basic auth credentials|unauthorized|403 forbidden"
    r"|(?<!permission )denied: |error from registry: denied": (
        "The registry denied the image. Check its name and the Marquee's registry credentials."
    ),
}
# In the words of both image stores.
BUSY_REGISTRY = re.compile(
    r"toomanyrequests|too many requests|pull rate limit|service unavailable|bad gateway"
    r"|gateway time-?out|internal server error|unexpected (http )?status.*: 5\d\d\b",
    re.IGNORECASE,
)
# A setup and Playguard's repair may recreate Traefik at the same moment.
OVERTAKEN = re.compile(r"no such container|is already in use|marked for removal", re.IGNORECASE)
HICCUP = re.compile(
    r"cannot connect to the docker daemon|failed to connect to the docker api|error during connect"
    r"|connection (refused|reset|closed|unexpectedly closed)|broken pipe|\bEOF\b"
    r"|timed out|timeout|deadline exceeded|context canceled"
    r"|no such host|temporary failure|server misbehaving|network is unreachable|no route to host"
    r"|status(?: code)?:? 5\d\d"
    r"|no space left on device|is already in progress|has active endpoints"
    r"|unable to freeze|could not get lock|failed to fetch|^" + NOT_SENT,
    re.IGNORECASE | re.MULTILINE,
)


class StepError(FleetError):
    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Failure:
    text: str
    exit_code: int | None = None
    cause: str = ""
    unreachable: bool = False
    timed_out: bool = False
    # What the step does.
    pulls: bool = False
    starts_traefik: bool = False


@dataclass(frozen=True)
class Verdict:
    temporary: bool
    reason: str


def classify(failure: Failure) -> Verdict:
    if failure.cause:
        return Verdict(failure.cause in TEMPORARY_CAUSES, failure.text.strip())
    lines = failure.text.strip().splitlines()
    # Docker warns about the host's kernel on every run, and that is never the reason.
    lines = [line for line in lines if not line.startswith("WARNING: ")] or lines
    said = " ".join(lines[-2:])[-500:]
    if failure.pulls and BUSY_REGISTRY.search(failure.text):
        return Verdict(True, f"The registry is busy, or limits this host's pulls. ({said})")
    texts = SSH_TEXTS if failure.unreachable else HOST_TEXTS
    texts = texts | (PORT_TEXTS if failure.starts_traefik else {})
    for pattern, advice in (texts | (REGISTRY_TEXTS if failure.pulls else {})).items():
        if re.search(pattern, failure.text, re.IGNORECASE | re.MULTILINE):
            return Verdict(False, f"{advice} ({said})")
    if failure.unreachable:
        return Verdict(True, f"The Marquee cannot be reached over SSH. ({said})")
    code = failure.exit_code or 0
    if failure.timed_out or code == 124:
        return Verdict(True, "The attempt ran out of time.")
    if code < 0 or code in TEMPORARY_EXITS:
        return Verdict(True, f"The command was cut short, with exit code {code}. {said}".strip())
    if HICCUP.search(failure.text) or (failure.starts_traefik and OVERTAKEN.search(failure.text)):
        return Verdict(True, said)
    return Verdict(False, f"{said.rstrip('.') or f'Exit code {code}'}. Mend the cause, then retry.")


def backoff_seconds(failures_so_far: int) -> float:
    """Return the wait before the next try.

    It doubles up to a cap, with jitter so that the chats of one Marquee do not retry together.
    """
    doubled = settings().backoff_first_seconds * 2.0 ** min(failures_so_far, 30)
    return min(doubled, settings().backoff_cap_seconds) * random.uniform(0.75, 1)
