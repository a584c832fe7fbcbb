"""Copy a file or a folder into a Genie, or out of it, as `cp -r` would."""

import io
import posixpath
import sys
import tarfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from fleet.errors import FleetError
from geniectl.workspace import archives
from geniectl.workspace.streams import OUTPUT, Door, Stream, printable

MOST_ERROR_BYTES = 4000


class Progress:
    """A line on standard error: redrawn on a terminal, and else a new one now and then."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._shown_at = total, 0, time.monotonic()
        self._is_redrawn = sys.stderr.isatty()

    def of(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._done += len(chunk)
            if time.monotonic() - self._shown_at > (0.2 if self._is_redrawn else 2):
                self._show(min(self._done, self._total))
            yield chunk

    def finish(self) -> None:
        self._show(self._total)
        click.echo(err=True, nl=self._is_redrawn)

    def _show(self, done: int) -> None:
        self._shown_at = time.monotonic()
        percent = 100 * done // self._total if self._total else 100
        line = f"{done / 1e6:,.1f} of {self._total / 1e6:,.1f} MB ({percent}%)"
        click.echo(f"\r{line}" if self._is_redrawn else line, err=True, nl=not self._is_redrawn)


def put(door: Door, typed: str, destination: str) -> int:
    """Return the number of bytes. A source that ends in `/.` means what is in that folder."""
    source = Path(typed).resolve(strict=True)
    total = sum(each.lstat().st_size for each in archives.walk(source) if not each.is_dir())
    if _has(door, "-d", destination):
        folder, name = destination, "." if _means_its_content(typed) else Path(typed).name
    elif destination.endswith("/") and not source.is_dir():
        raise FleetError(f"The Genie has no folder {destination}")
    else:
        folder, name = posixpath.split(destination.rstrip("/"))
    place = posixpath.join(folder, name)
    if source.is_dir() and _has(door, "-f", place):
        raise FleetError(f"{place} is a file in the Genie, and a folder cannot replace it.")
    tar = ["tar", "--extract", "--no-unquote", "--no-overwrite-dir", f"--directory={folder or '.'}"]
    progress = Progress(total)
    with door.open(run=["run", *tar, "--warning=no-timestamp"]) as stream:
        stream.feed(progress.of(archives.pack(source, name)))
        list(_output_of_tar(stream))
    progress.finish()
    return total


def get(door: Door, source: str, typed: str) -> int:
    """Return the number of bytes."""
    measure = 'found=$(realpath -e -- "$1") || exit; du -sbl -- "$found" 2>/dev/null; true'
    status, said = door.ask("sh", "-c", measure, "sh", source)
    size, _, real = said.partition("\t")
    if status or not size.isdecimal():
        raise FleetError(printable(said.removeprefix("realpath: ")))
    target = Path(typed)
    if target.is_dir() and not _means_its_content(source):
        target = target.resolve() / posixpath.basename(source.rstrip("/"))
        if target.is_symlink():
            raise FleetError(f"{target} is a link. Name where it leads, or remove it.")
    elif typed.endswith("/") and not _has(door, "-d", real):
        raise FleetError(f"There is no folder {typed}")
    folder, name = posixpath.split(real)
    tar = ["tar", "--create", "--hard-dereference", "--no-unquote", f"--directory={folder}"]
    progress = Progress(int(size))
    with door.open(run=["run", *tar, "--", name or "."]) as stream:
        stream.tell(end=True)
        chunks = progress.of(_output_of_tar(stream))
        try:
            archives.unpack(io.BufferedReader(_Reader(chunks)), target.resolve())
        except tarfile.TarError as error:
            list(chunks)  # tar's own words come first
            raise FleetError(f"The Genie sent no archive: {error}") from None
        list(chunks)
    progress.finish()
    return int(size)


def _has(door: Door, test: str, path: str) -> bool:
    return door.ask("test", test, path)[0] == 0


def _means_its_content(path: str) -> bool:
    return posixpath.basename(path.rstrip("/")) in ("", ".", "..")


def _output_of_tar(stream: Stream) -> Iterator[bytes]:
    errors = b""
    for channel, chunk in stream.output():
        if channel == OUTPUT:
            yield chunk
        else:
            errors = (errors + chunk)[:MOST_ERROR_BYTES]
    if stream.status:
        said = printable(errors.decode(errors="replace")).strip()
        raise FleetError(f"The copy is not complete. {said}")


class _Reader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
