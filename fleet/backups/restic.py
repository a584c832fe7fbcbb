"""A restic repository of whole streams. It is used from the control side alone."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote

from pydantic import Field

from fleet.backups import retention
from fleet.deploy.failures import Cause, StepError
from fleet.errors import FleetError, NotFoundError
from fleet.genies import volumes
from fleet.settings import MB, settings
from fleet.support.validation import Input

STREAM = "data"
# restic asks "Is there a repository?" after any error, a 403 too. Only these mean that there is
# none. The exit code is from restic 0.17.
NO_REPOSITORY_EXIT = 10
NO_REPOSITORY = re.compile(
    r"unable to open config file: .*(no such file or directory|does not exist)", re.IGNORECASE
)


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
class Filing:
    """What a snapshot is filed under. The Marquee's name is only there to be shown."""

    marquee: str
    volume: str
    marquee_id: str = ""
    by_teammate: bool = False

    def options(self) -> list[str]:
        tags = [f"volume={self.volume}"]
        tags += [f"marquee={self.marquee_id}"] if self.marquee_id else []
        tags += ["by=teammate"] if self.by_teammate else []
        return [f"--host={quote(self.marquee)}", *(f"--tag={tag}" for tag in tags)]


@dataclass(frozen=True)
class Snapshot:
    id: str
    marquee: str
    taken_at: datetime
    bytes: int
    volume: str
    marquee_id: str = ""
    by_teammate: bool = False


@dataclass(frozen=True)
class Stock:
    """What a repository holds after a change."""

    snapshots: list[Snapshot]
    removed: list[str]
    saved: str = ""
    notices: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, Any]:
        listed = [vars(each) | {"taken_at": each.taken_at.isoformat()} for each in self.snapshots]
        saved = {"snapshot": self.saved} if self.saved else {}
        return {"snapshots": listed, "removed_snapshots": self.removed, **saved}


class WrongPasswordError(FleetError):
    pass


class NoRepositoryError(StepError):
    pass


class LockedError(StepError):
    pass


class Repository:
    def __init__(self, store: Store, name: str) -> None:
        self._where = f"{os.path.expanduser(store.repository).rstrip('/')}/{name}"  # noqa: PTH111
        passed_on = {
            k: os.environ[k] for k in ("PATH", "TMPDIR", "SSL_CERT_FILE") if k in os.environ
        }
        self._env = passed_on | store.env | {"RESTIC_PASSWORD": store.password}

    def snapshots(self) -> list[Snapshot]:
        """List the complete ones, oldest first."""
        return _complete(self._listed() or [], {})

    def find(self, prefix: str) -> Snapshot:
        """Find the snapshot whose id begins with the prefix, or with no prefix the newest."""
        found = [each for each in self.snapshots() if each.id.startswith(prefix.strip().lower())]
        if not found or (prefix and found[1:]):
            raise NotFoundError(
                f"There is no single backup {prefix}." if prefix else "There is no backup."
            )
        return found[-1]

    def save(
        self,
        filing: Filing,
        chunks: Iterable[bytes],
        kept: int,
        known_volumes: Mapping[str, str] = {},
    ) -> Stock:
        """Save a snapshot, which is complete only if `chunks` ends well, and thin its series.

        `known_volumes` files the snapshots of format 1, which have no tag for their volume.
        """
        if self._unlock() is None:
            if Path(self._where).is_absolute():
                with _as_trouble():
                    Path(self._where).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._run("init")
        untagged = self._write(filing, chunks)
        listed = self._listed() or []
        # Tagging has given it another id. The newest may be another's, if clocks differ.
        [saved] = _complete([s for s in listed if s.get("original", "").startswith(untagged)], {})
        complete = _complete(listed, known_volumes)
        surplus = [each.id for each in retention.pushed_out(complete, saved, kept)]
        try:
            return replace(self._remove(listed, surplus, "--quiet"), saved=saved.id)
        except StepError as error:
            notice = f"It is saved, but older snapshots were not removed. {error}"
            return Stock(self.snapshots(), surplus, saved.id, [notice])

    def _write(self, filing: Filing, chunks: Iterable[bytes]) -> str:
        size = 0
        arguments = ("--stdin", f"--stdin-filename={STREAM}", *filing.options())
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
            saved: str = json.loads(output.read().splitlines()[-1])["snapshot_id"]
        self._exclusively("tag", f"--add=bytes={size}", saved)
        return saved

    def read(self, snapshot: str) -> Iterator[bytes]:
        with self._started(
            "dump", "--no-lock", snapshot, f"/{STREAM}", stdout=subprocess.PIPE
        ) as restic:
            stream: IO[bytes] = restic.stdout  # type: ignore[assignment]
            while chunk := stream.read(MB):
                yield chunk

    def remove(self, doomed: Sequence[str]) -> Stock:
        listed, folder = self._listed(), Path(self._where).parent
        if listed is None and folder.is_absolute() and not any(folder.glob("*")):
            message = f"{folder} is missing or empty, so nothing was removed. Is its disk mounted?"
            raise StepError(Cause.REPOSITORY, message)
        return self._remove(listed or [], doomed, "--max-unused=0")

    def _remove(self, listed: list[dict[str, Any]], doomed: Sequence[str], option: str) -> Stock:
        """Remove these, and the streams that broke off."""
        staying = [each for each in _complete(listed, {}) if each.id not in doomed]
        ours = {each["id"] for each in listed if each["paths"] == [f"/{STREAM}"]}
        if going := ours - {each.id for each in staying}:
            self._exclusively("forget", "--prune", option, *going)
        return Stock(staying, list(doomed))

    def add_password(self, password: str) -> None:
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(password)
            file.flush()
            self._run("key", "add", f"--new-password-file={file.name}")

    def _listed(self) -> list[dict[str, Any]] | None:
        said = self._if_it_exists("snapshots", "--json", "--no-lock")
        return None if said is None else json.loads(said) or []

    def _unlock(self) -> bytes | None:
        """Remove stale locks: those of a dead process of this machine, or 30 minutes old."""
        return self._if_it_exists("unlock")

    def _if_it_exists(self, *arguments: str) -> bytes | None:
        try:
            return self._run(*arguments)
        except NoRepositoryError:
            return None

    def _exclusively(self, *arguments: str) -> None:
        """Run a command that needs the repository alone. A live lock is waited for, briefly."""
        deadline = time.monotonic() + settings().repository_lock_seconds
        while True:
            try:
                self._run(*arguments)
                return
            except LockedError:
                if time.monotonic() > deadline:
                    raise
            self._unlock()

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
            kind = LockedError if "already locked" in said else StepError
            if restic.returncode == NO_REPOSITORY_EXIT or NO_REPOSITORY.search(said):
                kind = NoRepositoryError
            raise kind(Cause.REPOSITORY, f"The backup repository failed: {summary}")


def _complete(listed: list[dict[str, Any]], known_volumes: Mapping[str, str]) -> list[Snapshot]:
    """Pick the complete snapshots, oldest first. restic also keeps a stream that broke off."""
    found = []
    for each in listed:
        tags = dict(tag.partition("=")[::2] for tag in each.get("tags") or ())
        if "bytes" in tags:
            name, taken_at = unquote(each["hostname"]), datetime.fromisoformat(each["time"])
            volume = tags.get("volume") or known_volumes.get(each["id"], volumes.unlabelled(name))
            filed = volume, tags.get("marquee", ""), tags.get("by") == "teammate"
            found.append(Snapshot(each["id"], name, taken_at, int(tags["bytes"]), *filed))
    return sorted(found, key=lambda each: each.taken_at)


@contextlib.contextmanager
def _as_trouble() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StepError(Cause.REPOSITORY, f"The backup repository failed: {error}") from None
