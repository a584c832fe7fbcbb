"""Runs as root inside a data volume: unpack the archive on standard input, or compare with it.

usage: python3 -c THIS unpack|compare

tar archives a path of any length, but cannot unpack one of over 4,096 bytes. This reaches each
file from its open folder, and follows no link on the way. Only the standard library is used.
"""

import contextlib
import errno
import os
import stat
import sys
import tarfile
from collections.abc import Iterator
from decimal import Decimal
from tarfile import TarInfo
from typing import Any
from urllib.parse import unquote

CHUNK = 1 << 20
FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
XATTR = "SCHILY.xattr."
# Where in the file each piece goes, and its bytes.
Content = Iterator[tuple[int, bytes]]


class ArchiveError(Exception):
    pass


class Cursor:
    """One open folder. A folder gets its owner, mode and time when the cursor leaves it."""

    def __init__(self, creating: bool = False) -> None:
        self.fd, self._creating = os.open(".", FOLDER), creating
        self._names: list[str] = []
        self._owed: list[TarInfo | None] = [None]

    def go(self, names: list[str]) -> int:
        while self._names != names[: len(self._names)]:
            self._settle()
            self._names.pop()
            self._step("..")
        for name in names[len(self._names) :]:
            if self._creating:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=self.fd)
            self._step(name)
            self._names.append(name)
            self._owed.append(None)
        return self.fd

    def owe(self, folder: TarInfo) -> None:
        self._owed[-1] = folder

    def finish(self) -> None:
        self.go([])
        self._settle()

    def _step(self, name: str) -> None:
        left, self.fd = self.fd, os.open(name, FOLDER, dir_fd=self.fd)
        os.close(left)

    def _settle(self) -> None:
        if folder := self._owed.pop():
            set_attributes(self.fd, folder)


def members() -> Iterator[tuple[TarInfo, Content]]:
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|", encoding="utf-8") as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with each file
            # tarfile misreads a sparse file that has a long name or over 8 GB of data.
            member.name = member.pax_headers.get("GNU.sparse.name", member.name)
            member.size = int(member.pax_headers.get("GNU.sparse.realsize", member.size))
            extents: Any = (member.sparse or [(0, member.size)]) if member.isreg() else []
            stored = sum(length for _, length in extents)
            tar.offset = member.offset_data + stored + -stored % tarfile.BLOCKSIZE
            yield member, content(tar, extents)
        # tarfile also ends without a word where the stream breaks off or is damaged.
        rest = tar.fileobj.read(CHUNK)
        if not rest or any(rest):
            raise ArchiveError("the archive is damaged or cut short")


def content(tar: tarfile.TarFile, extents: list[tuple[int, int]]) -> Content:
    for offset, length in extents:
        for start in range(offset, offset + length, CHUNK):
            wanted = min(CHUNK, offset + length - start)
            if len(chunk := tar.fileobj.read(wanted)) < wanted:
                raise ArchiveError("the archive is cut short")
            yield start, chunk


def names_in(path: str) -> list[str]:
    names = [name for name in path.split("/") if name not in ("", ".")]
    if ".." in names:
        raise ArchiveError("its path leaves the volume")
    return names


def xattrs(member: TarInfo) -> dict[str, bytes]:
    return {
        unquote(key.removeprefix(XATTR)): value.encode("utf-8", "surrogateescape")
        for key, value in member.pax_headers.items()
        if key.startswith(XATTR)
    }


def times(member: TarInfo) -> tuple[int, int]:
    nanoseconds = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * 10**9)
    return nanoseconds, nanoseconds


def set_attributes(fd: int, member: TarInfo) -> None:
    os.fchown(fd, member.uid, member.gid)  # first, since it clears the setuid bit
    for name, value in xattrs(member).items():
        try:
            os.setxattr(fd, name, value)
        except OSError as error:
            if error.errno != errno.ENOTSUP:  # this disk keeps none, and the file matters more
                raise
    os.fchmod(fd, member.mode)
    os.utime(fd, ns=times(member))


def unpack(member: TarInfo, data: Content, here: Cursor, there: Cursor) -> None:
    if member.isdir():
        here.go(names_in(member.name))
        here.owe(member)
        return
    *folders, name = names_in(member.name)
    folder = here.go(folders)
    if member.islnk():
        *its_folders, its_name = names_in(member.linkname)
        source = there.go(its_folders)
        os.link(its_name, name, src_dir_fd=source, dst_dir_fd=folder, follow_symlinks=False)
    elif member.issym():
        os.symlink(member.linkname, name, dir_fd=folder)
        os.chown(name, member.uid, member.gid, dir_fd=folder, follow_symlinks=False)
        os.utime(name, ns=times(member), dir_fd=folder, follow_symlinks=False)
    else:
        if member.isfifo():
            os.mkfifo(name, 0o600, dir_fd=folder)
        flags = os.O_RDWR | (0 if member.isfifo() else os.O_CREAT | os.O_EXCL)
        with os.fdopen(os.open(name, flags, 0o600, dir_fd=folder), "wb") as file:
            for offset, chunk in data:
                file.seek(offset)
                file.write(chunk)
            if member.isreg():
                file.truncate(member.size)
            set_attributes(file.fileno(), member)


def compare(member: TarInfo, data: Content, here: Cursor, there: Cursor) -> None:
    *folders, name = names_in(member.name) or ["."]
    folder = here.go(folders)
    found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if member.islnk():
        *its_folders, its_name = names_in(member.linkname)
        source = os.stat(its_name, dir_fd=there.go(its_folders), follow_symlinks=False)
        same = found.st_ino == source.st_ino
    elif member.issym():
        same = os.readlink(name, dir_fd=folder) == member.linkname
    elif member.isreg():
        with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
            same = all(os.pread(file.fileno(), len(each), at) == each for at, each in data)
        same = same and found.st_size == member.size
    else:
        same = (stat.S_ISDIR if member.isdir() else stat.S_ISFIFO)(found.st_mode)
    attributes = found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)
    if not same or attributes != (member.uid, member.gid, member.mode):
        raise ArchiveError("it differs from the snapshot")


def main(action: str) -> None:
    handle = {"unpack": unpack, "compare": compare}[action]
    here, there, last = Cursor(creating=handle is unpack), Cursor(), "."
    try:
        for member, data in members():
            last = member.name
            if not (member.ischr() or member.isblk()):  # only root on the host makes devices
                handle(member, data, here, there)
        here.finish()
    except (OSError, ArchiveError, tarfile.TarError) as error:
        sys.exit(f"Could not {action} {last[-200:]!r}: {getattr(error, 'strerror', error)}")


if __name__ == "__main__":
    main(sys.argv[1])
