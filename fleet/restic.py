"""A restic repository of whole streams. It is used from the control side alone."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote

from pydantic import Field

from fleet.errors import FleetError, NotFoundError
from fleet.failures import Cause, StepError
from fleet.settings import MB, settings
from fleet.validation import Input

STREAM = "data"
NO_REPOSITORY = ("Is there a repository at the following location", "repository does not exist")


class Store(Input):
    """Where the repositories are. Each Agent has one of its own below it."""

    repository: str = Field(min_length=1)
    password: str = Field(min_length=1, repr=False)
    env: dict[str, str] = Field({}, repr=False)  # such as AWS_ACCESS_KEY_ID

    @classmethod
    def configured(cls, password: str) -> "Store":
        where = settings().backup_repository or str(settings().home / "backups")
        env = {
            "AWS_ACCESS_KEY_ID": settings().backup_s3_key_id,
            "AWS_SECRET_ACCESS_KEY": settings().backup_s3_secret,
            "AWS_DEFAULT_REGION": settings().backup_s3_region,
        }
        return cls(repository=where, password=password, env={k: v for k, v in env.items() if v})

    def secrets(self) -> list[str]:
        return [self.password, *self.env.values()]


@dataclass(frozen=True)
class Snapshot:
    id: str
    marquee: str
    taken_at: datetime
    bytes: int


class WrongPasswordError(FleetError):
    pass


class Repository:
    def __init__(self, store: Store, name: str) -> None:
        self._where = f"{os.path.expanduser(store.repository).rstrip('/')}/{name}"  # noqa: PTH111
        passed_on = {
            k: os.environ[k] for k in ("PATH", "TMPDIR", "SSL_CERT_FILE") if k in os.environ
        }
        self._env = passed_on | store.env | {"RESTIC_PASSWORD": store.password}

    def snapshots(self) -> list[Snapshot]:
        """The complete ones, oldest first. restic also keeps a stream that merely broke off."""
        return sorted(
            (
                Snapshot(
                    each["id"],
                    unquote(each["hostname"]),
                    datetime.fromisoformat(each["time"]),
                    int(tag[6:]),
                )
                for each in self._listed() or ()
                for tag in each.get("tags") or ()
                if tag.startswith("bytes=")
            ),
            key=lambda each: each.taken_at,
        )

    def find(self, prefix: str) -> Snapshot:
        """With no prefix, the newest."""
        found = [each for each in self.snapshots() if each.id.startswith(prefix.strip().lower())]
        if not found or (prefix and found[1:]):
            raise NotFoundError(
                f"There is no single backup {prefix}." if prefix else "There is no backup."
            )
        return found[-1]

    def save(self, marquee: str, chunks: Iterable[bytes]) -> None:
        """Complete only if `chunks` ends without raising."""
        if self._listed() is None:
            if Path(self._where).is_absolute():
                with _as_trouble():
                    Path(self._where).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._run("init")
        size = 0
        arguments = ("--stdin", f"--stdin-filename={STREAM}", f"--host={quote(marquee)}")
        with tempfile.TemporaryFile() as output:
            with self._started(
                "backup", "--json", "--quiet", *arguments, stdin=subprocess.PIPE, stdout=output
            ) as restic:
                assert restic.stdin
                with contextlib.suppress(BrokenPipeError):  # its exit code says why
                    for chunk in chunks:
                        restic.stdin.write(chunk)
                        size += len(chunk)
                    restic.stdin.close()
            output.seek(0)
            saved = json.loads(output.read().splitlines()[-1])["snapshot_id"]
        self._exclusively("tag", f"--add=bytes={size}", saved)

    def read(self, snapshot: str) -> Iterator[bytes]:
        with self._started(
            "dump", "--no-lock", snapshot, f"/{STREAM}", stdout=subprocess.PIPE
        ) as restic:
            stream: IO[bytes] = restic.stdout  # type: ignore[assignment]
            while chunk := stream.read(MB):
                yield chunk

    def forget(self, doomed: Sequence[str], kept: int | None = None) -> list[Snapshot]:
        """Also what broke off, and all but `kept` of each Marquee's. Returns the rest."""
        complete = self.snapshots()
        doomed = [*doomed, *(surplus(complete, kept) if kept else ())]
        staying = [each for each in complete if each.id not in doomed]
        if going := {each["id"] for each in self._last_listed or ()} - {
            each.id for each in staying
        }:
            self._exclusively(
                "forget", "--prune", "--max-unused=0" if not kept else "--quiet", *going
            )
        return staying

    def add_password(self, password: str) -> None:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(password)
            file.flush()
            self._run("key", "add", f"--new-password-file={file.name}")

    def _listed(self) -> list[dict[str, Any]] | None:
        try:
            self._last_listed = json.loads(self._run("snapshots", "--json", "--no-lock")) or []
        except StepError as error:
            if not any(words in str(error) for words in NO_REPOSITORY):
                raise
            self._last_listed = None
        listed: list[dict[str, Any]] | None = self._last_listed
        return listed

    def _exclusively(self, *arguments: str) -> None:
        try:
            self._run(*arguments)
        except StepError as error:
            if "already locked" not in str(error):
                raise
            # Work on one Agent's backups never overlaps, so the lock is of a run that was killed.
            self._run("unlock", "--remove-all")
            self._run(*arguments)

    def _run(self, *arguments: str) -> bytes:
        with self._started(*arguments, stdout=subprocess.PIPE) as restic:
            return restic.stdout.read()  # type: ignore[union-attr]

    @contextlib.contextmanager
    def _started(self, *arguments: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
        command = ["restic", "--no-cache", f"--repo={self._where}", *arguments]
        with tempfile.TemporaryFile() as errors:
            pipes.setdefault("stdin", subprocess.DEVNULL)
            try:
                restic = subprocess.Popen(command, env=self._env, stderr=errors, **pipes)
            except FileNotFoundError:
                raise FleetError("Backups need restic. Install it on the control plane.") from None
            try:
                yield restic
                restic.wait()
            finally:
                restic.kill()  # before its stdin closes, which it would take for the end
                restic.wait()
            errors.seek(0)
            said = errors.read().decode(errors="replace")
        if restic.returncode and "wrong password" in said:
            raise WrongPasswordError(f"The password does not open the repository {self._where}.")
        if restic.returncode:
            lines = [line for line in said.splitlines() if line.strip() and "\t" not in line]
            summary = " ".join(dict.fromkeys([*lines[:2], *lines[-2:]]))[:700]
            raise StepError(Cause.REPOSITORY, f"The backup repository failed: {summary}")


def surplus(snapshots: Sequence[Snapshot], kept: int) -> list[str]:
    """For each Marquee apart, so that a new and empty Genie cannot push out a lost host's."""
    by_marquee = defaultdict(list)
    for each in sorted(snapshots, key=lambda each: each.taken_at):
        by_marquee[each.marquee].append(each.id)
    return [each for ids in by_marquee.values() for each in ids[:-kept]]


@contextlib.contextmanager
def _as_trouble() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StepError(Cause.REPOSITORY, f"The backup repository failed: {error}") from None
