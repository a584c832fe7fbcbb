"""Read a file that the agent could have replaced with anything."""

import errno
import os
import stat
from pathlib import Path

MOST_BYTES = 64 * 1024 * 1024


def read_text(path: Path) -> str:
    """Raise OSError for a pipe, which would hang the server, and for a file that would fill it."""
    found = os.stat(path)  # noqa: PTH116
    if not stat.S_ISREG(found.st_mode) or found.st_size > MOST_BYTES:
        raise OSError(errno.EINVAL, "It is no ordinary file of a sensible size", str(path))
    return path.read_text("utf-8-sig")
