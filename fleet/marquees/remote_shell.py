"""Run a script through the SSH user's login shell, whichever that is and whatever it prints."""

import base64
import re
import shlex
from typing import IO

# What precedes this line is from the shell's profile, or from ssh itself.
BEGINS = "genie-fleet-begins"


def command(script: str, marks_errors: bool = True) -> str:
    """Return what to give ssh. The script's output, and its errors, follow the line BEGINS."""
    marks = f"echo {BEGINS}; " + (f"echo {BEGINS} >&2; " if marks_errors else "")
    if re.search(r"[\n\\!]", script):  # fish and csh read these even between single quotes
        script = f'eval "$(echo {base64.b64encode(script.encode()).decode()} | base64 -d)"'
    return shlex.join(["sh", "-c", marks + script])


def own(said: str) -> str:
    """Return the script's own part. If it never began, everything may tell why."""
    return said.split(f"{BEGINS}\n", 1)[-1]


def skip_to_own(stream: IO[bytes]) -> bytes:
    """Read up to the script's own part. If it never began, return what was said instead."""
    said = b""
    while line := stream.readline():
        if line.rstrip().endswith(BEGINS.encode()):
            return b""
        said += line
    return said
