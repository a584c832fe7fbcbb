"""Mend the folders and files without which no CLI starts. Nothing is deleted."""

import contextlib
import os
import stat
import time
from pathlib import Path

from runtime.genie import config

ALL = os.R_OK | os.W_OK | os.X_OK


def folder(path: Path, is_expected: bool = False) -> list[str]:
    """Make it a folder that the Genie can use, and return a notice if it was none."""
    if os.path.isdir(path) and os.access(path, ALL):  # noqa: PTH112 - it never raises
        return []
    if not os.path.lexists(path):
        path.mkdir()
        return [f"{path} was gone, so it was made anew."] if is_expected else []
    found = path.lstat()
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid():
        path.chmod(found.st_mode | stat.S_IRWXU)
        return [f"The permissions of {path} were mended."]
    # Docker makes a missing mount point for root. The Genie owns its parent, so it can move it.
    aside = path.rename(path.with_name(f"{path.name}.unusable-{time.time_ns()}"))
    path.mkdir()
    with contextlib.suppress(OSError):
        aside.rmdir()
        return [f"{path} belonged to another user, so it was made anew."]
    return [f"{path} was no folder of the Genie's. It is kept as {aside.name}."]


def tree(path: Path) -> list[str]:
    """Mend a folder of the CLI's or the runtime's, its parents, and what a `chmod -R` has hit."""
    notices = []
    for each in (*reversed(path.parents), path):
        is_own = each.is_relative_to(config.DATA) and each not in (config.DATA, config.HOME)
        if is_own and (mended := folder(each)):
            notices += mended
            _open_up(each)
    return notices


def file(path: Path) -> list[str]:
    if not os.path.isfile(path) or os.access(path, os.R_OK | os.W_OK):  # noqa: PTH113
        return []
    with contextlib.suppress(OSError):
        path.chmod(path.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        return [f"The permissions of {path} were mended."]
    return []


def _open_up(top: Path) -> None:
    for parent, folders, files in os.walk(top):
        for names, needed in ((folders, stat.S_IRWXU), (files, stat.S_IRUSR | stat.S_IWUSR)):
            for path in (Path(parent, name) for name in names):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(path.stat().st_mode | needed)
