"""Back up and restore the control plane's own database.

Its repository opens with the encryption key, so that the keys are all that must be kept apart.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from fleet import keys, restic
from fleet.errors import FleetError
from fleet.outcome import Outcome
from fleet.settings import MB, settings
from fleet.store.db import column, database_url, transaction

NAME = "control-plane"


def save() -> Outcome:
    repository, opened_by = _open()
    if opened_by != keys.listed()[0]:
        repository.add_password(keys.listed()[0])
    repository.save(NAME, _dump())
    kept = repository.forget((), settings().control_plane_backups_kept)
    return Outcome(result="ok", facts={"snapshot": kept[-1].id, "snapshots": list(map(vars, kept))})


def snapshots() -> list[restic.Snapshot]:
    return _open()[0].snapshots()


def restore(prefix: str) -> restic.Snapshot:
    """Into an empty database, all or nothing."""
    with transaction() as db:
        if column(db, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
            raise FleetError(
                "The database is not empty, and is never overwritten. Restore into a new one."
            )
    repository = _open()[0]
    snapshot = repository.find(prefix)
    options = ("--single-transaction", "--exit-on-error", "--no-owner", "--no-acl")
    with _postgres("pg_restore", *options, stdin=subprocess.PIPE) as restoring:
        assert restoring.stdin
        with contextlib.suppress(BrokenPipeError):  # its exit code says why
            for chunk in repository.read(snapshot.id):
                restoring.stdin.write(chunk)
            restoring.stdin.close()
    return snapshot


def _open() -> tuple[restic.Repository, str]:
    for key in keys.listed():
        repository = restic.Repository(restic.Store.configured(key), NAME)
        with contextlib.suppress(restic.WrongPasswordError):
            repository.snapshots()
            return repository, key
    raise FleetError(
        "None of the encryption keys opens the control plane's backups. Put them back."
    )


def _dump() -> Iterator[bytes]:
    # Not compressed, or nothing would be stored only once.
    with _postgres("pg_dump", "--format=custom", "--compress=0", stdout=subprocess.PIPE) as dumping:
        assert dumping.stdout
        while chunk := dumping.stdout.read(MB):
            yield chunk


@contextlib.contextmanager
def _postgres(program: str, *options: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    parts: dict[str, Any] = conninfo_to_dict(database_url())
    password = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
    command = [program, *options, "--no-password", f"--dbname={make_conninfo(**parts)}"]
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, env=os.environ | password, stderr=errors, **pipes)
        except FileNotFoundError:
            raise FleetError(f"Install {program}, from PostgreSQL's client programs.") from None
        try:
            yield process
            process.wait()
        finally:
            process.kill()
            process.wait()
        errors.seek(0)
        if process.returncode:
            raise FleetError(f"{program} failed: {errors.read().decode(errors='replace')[-500:]}")
