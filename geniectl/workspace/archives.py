"""Write and read a tar stream piece by piece. What a Genie sends is not trusted."""

import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from fleet.errors import FleetError

CHUNK_BYTES = 256 * 1024


def walk(source: Path) -> Iterator[Path]:
    """Yield it and all that is in it. Links inside it are not followed."""
    yield source
    if source.is_dir() and not source.is_symlink():
        for each in sorted(source.iterdir()):
            yield from walk(each)


def pack(source: Path, name: str) -> Iterator[bytes]:
    """Yield an archive that has the source under this name. Sockets and the like are left out."""
    for path in walk(source):
        found, entry = path.lstat(), tarfile.TarInfo(str(name / path.relative_to(source)))
        entry.mode, entry.mtime = stat.S_IMODE(found.st_mode), int(found.st_mtime)
        if stat.S_ISDIR(found.st_mode):
            entry.type = tarfile.DIRTYPE
            yield entry.tobuf()
        elif stat.S_ISLNK(found.st_mode):
            entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
            yield entry.tobuf()
        elif stat.S_ISREG(found.st_mode):
            entry.size = found.st_size
            yield from _file(path, entry)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _file(path: Path, entry: tarfile.TarInfo) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield entry.tobuf()
        left = entry.size
        while left:
            if not (chunk := file.read(min(left, CHUNK_BYTES))):
                raise FleetError(f"{path} got shorter while it was copied.")
            left -= len(chunk)
            yield chunk
    yield bytes(-entry.size % tarfile.BLOCKSIZE)


def unpack(stream: IO[bytes], target: Path) -> None:
    """Put the archive's one top entry at the target, and nothing anywhere else."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK_BYTES) as archive:
        for entry in archive:
            path = _place(entry, target)
            if entry.isdir():
                if path.is_symlink() and path != target:
                    path.unlink()
                path.mkdir(entry.mode & 0o755 | 0o700, exist_ok=True)
            elif entry.issym():
                path.unlink(missing_ok=True)
                path.symlink_to(entry.linkname)
            elif entry.isfile() and (content := archive.extractfile(entry)):
                _write(content, path, entry)


def _place(entry: tarfile.TarInfo, target: Path) -> Path:
    inside = Path(*PurePosixPath(entry.name).parts[1:])
    # An earlier entry, or an earlier copy, may have left a link that leads out.
    is_behind_a_link = any((target / each).is_symlink() for each in inside.parents[:-1])
    if ".." in inside.parts or is_behind_a_link or (entry.issym() and not inside.parts):
        raise FleetError(f"The Genie sent {entry.name!r}, which would lie outside {target}.")
    return target / inside


def _write(content: IO[bytes], path: Path, entry: tarfile.TarInfo) -> None:
    """A file is whole or as it was, and a link in its place is replaced and not followed."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".geniectl-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(content, file, CHUNK_BYTES)
            os.fchmod(descriptor, entry.mode & 0o755 | 0o600)
        os.utime(draft, (entry.mtime, entry.mtime))
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
