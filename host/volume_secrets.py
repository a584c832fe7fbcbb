"""Runs as root inside a data volume: archive it without its credentials, or remove them.

usage: python3 -c THIS save|wipe JSON

The JSON lists the credential paths and settings of every provider. It comes from the control
side, since nothing on the volume can be trusted to name them. Only the standard library is used.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TAR = (
    *("tar", "--create", "--sort=name", "--sparse", "--numeric-owner", "--no-unquote"),
    *("--format=posix", "--xattrs", "--xattrs-include=user.*"),
    "--xattrs-include=system.posix_acl_*",
    # With no access times and no process id, what is unchanged is stored once.
    "--pax-option=exthdr.name=%d/PaxHeaders/%f,delete=atime,delete=ctime",
    "--warning=no-file-ignored",
)
# As text and not as JSON, so that a file that was cut short is covered too.
STRING = rb'"(?:\\.|[^"\\])*"?'
VALUE = rb"(?:" + STRING + rb"|(\{)(?:" + STRING + rb'|[^"{}])*\}?)'


def credential_paths(root: Path, secrets: dict[str, Any]) -> Iterator[Path]:
    """Yield where the credentials really are, also behind links that stay inside the volume."""
    for named in (root / name for name in secrets["paths"]):
        path = Path(os.path.realpath(named.parent), named.name)
        target = Path(os.path.realpath(path))
        # A link to a folder is not followed: that folder could be the workspace.
        for each in {path, target if target.is_file() else path}:
            if each.is_relative_to(root) and os.path.lexists(each):
                yield each


def cleaned_settings(root: Path, secrets: dict[str, Any]) -> Iterator[tuple[Path, bytes]]:
    """Yield each settings file, or copy of one, that holds a secret, and its text without it."""
    for name, keys in secrets["settings"].items():
        entry = re.compile(rb'("(?:%s)"\s*:\s*)' % "|".join(keys).encode() + VALUE)
        places = {root / name, Path(os.path.realpath(root / name))}
        copies = {each for place in places for each in place.parent.glob(f"{place.name}*")}
        for path in sorted({Path(os.path.realpath(each)) for each in copies}):
            if path.is_relative_to(root) and path.is_file():
                text = path.read_bytes()
                cleaned = entry.sub(lambda found: found[1] + (b"{}" if found[2] else b'""'), text)
                if cleaned != text:
                    yield path, cleaned


def save(root: Path, secrets: dict[str, Any]) -> None:
    """Become tar, and write the archive to standard output."""
    spare, replaced = Path(tempfile.mkdtemp()), []
    for path, cleaned in cleaned_settings(root, secrets):
        copy = spare / path.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(cleaned)
        os.chown(copy, path.stat().st_uid, path.stat().st_gid)
        shutil.copystat(path, copy)
        replaced.append(path)
    left_out = [*replaced, *credential_paths(root, secrets)]
    command = [
        *(*TAR, f"--directory={spare}"),
        *(f"--add-file={path.relative_to(root)}" for path in replaced),
        *(f"--directory={root}", "--anchored", "--no-wildcards"),
        *(f"--exclude=./{path.relative_to(root)}" for path in left_out),
        ".",
    ]
    os.execvp("tar", command)


def wipe(root: Path, secrets: dict[str, Any]) -> None:
    """Remove the credentials, and print a line for each file that had any."""
    for path in list(credential_paths(root, secrets)):
        print("removed")
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for path, cleaned in cleaned_settings(root, secrets):
        path.write_bytes(cleaned)
        print("cleaned")


if __name__ == "__main__":
    {"save": save, "wipe": wipe}[sys.argv[1]](Path.cwd(), json.loads(sys.argv[2]))
