"""Back up and restore the control plane's own database.

Its repository opens with the encryption key, so that the keys are all that must be kept apart.
"""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from fleet.access import keys
from fleet.backups import restic
from fleet.deploy.outcome import Outcome
from fleet.errors import FleetError
from fleet.settings import MB, settings
from fleet.store import backups, installation
from fleet.store.db import column, database_url, transaction

NAME = "control-plane"


def save() -> Outcome:
    repository, opened_by = _open()
    if opened_by != keys.listed()[0]:
        repository.add_password(keys.listed()[0])
    with transaction() as db:
        this = installation.get(db).id
        known = backups.volumes_of(db, this)
    # Under its id, so that a new and empty installation never pushes out the lost one's backups.
    filing = restic.Filing(NAME, str(this))
    saved = repository.save(filing, _dump(), settings().control_plane_backups_kept, known)
    return Outcome(result="ok", facts=saved.facts(), notices=saved.notices)


def snapshots() -> list[restic.Snapshot]:
    return _open()[0].snapshots()


def restore(prefix: str) -> restic.Snapshot:
    """Restore a snapshot into an empty database, all or nothing."""
    with transaction() as db:
        if column(db, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
            raise FleetError(
                "The database is not empty, and is never overwritten. Restore into a new one."
            )
        server_settings = set(column(db, "SELECT name FROM pg_settings"))
    repository = _open()[0]
    snapshot = repository.find(prefix)
    with tempfile.TemporaryFile() as dump:
        dump.writelines(repository.read(snapshot.id))
        dump.seek(0)
        _load(dump, server_settings)
    return snapshot


def _load(dump: IO[bytes], server_settings: set[str]) -> None:
    """Run the dump as a script, since a newer pg_restore sets what an older server rejects."""
    # The script has its own BEGIN and COMMIT, so one that breaks off leaves nothing.
    options = ("--single-transaction", "--no-owner", "--no-acl", "--file=-")
    running = ("--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}")
    with (
        _postgres("pg_restore", *options, stdin=dump, stdout=subprocess.PIPE) as script,
        _postgres("psql", *running, *_database(), stdin=subprocess.PIPE) as psql,
    ):
        assert script.stdout and psql.stdin
        with contextlib.suppress(BrokenPipeError), psql.stdin:  # its exit code says why
            for line in script.stdout:
                setting = re.fullmatch(rb"SET (\w+) = 0;\n", line)
                if not setting or setting[1].decode() in server_settings:
                    psql.stdin.write(line)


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
    # Not compressed, or nothing would be stored only once. A restore brings no session back.
    options = ("--format=custom", "--compress=0", "--exclude-table-data=sessions", *_database())
    with _postgres("pg_dump", *options, stdout=subprocess.PIPE) as dumping:
        assert dumping.stdout
        while chunk := dumping.stdout.read(MB):
            yield chunk


def _database() -> list[str]:
    parts: dict[str, Any] = conninfo_to_dict(database_url())
    parts.pop("password", None)  # it goes in the environment
    return ["--no-password", f"--dbname={make_conninfo(**parts)}"]


@contextlib.contextmanager
def _postgres(program: str, *options: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    parts: dict[str, Any] = conninfo_to_dict(database_url())
    password = {"PGPASSWORD": parts["password"]} if "password" in parts else {}
    command = [program, *options]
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
