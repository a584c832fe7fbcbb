"""Bring the database to this release's schema."""

from pathlib import Path

import yoyo

from fleet.errors import FleetError
from fleet.store.db import Db, database_url

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(db: Db) -> None:
    """Apply the missing migrations.

    Other processes that migrate wait until `db`'s transaction ends.
    """
    # Not yoyo's own lock, which is a row that a crash would leave behind.
    db.execute("SELECT pg_advisory_xact_lock(hashtext('genie-fleet migrations'))")
    with yoyo.get_backend(f"postgresql+psycopg://{database_url().partition('://')[2]}") as backend:
        migrations = yoyo.read_migrations(str(MIGRATIONS))
        unknown = set(backend.get_applied_migration_hashes()) - {each.hash for each in migrations}
        if unknown:
            raise FleetError("The database was migrated by a newer genie-fleet. Upgrade this one.")
        backend.apply_migrations(backend.to_apply(migrations))
