import pytest

from fleet.errors import FleetError
from jobs.actions import users
from tests.support.records import at_once, sql


def test_preparing_again_and_at_once_changes_nothing():
    before = sql("SELECT * FROM installation"), sql("SELECT * FROM users")

    assert at_once(lambda _: users.prepare_installation(), range(3)) == [None] * 3

    assert (sql("SELECT * FROM installation"), sql("SELECT * FROM users")) == before


def test_a_database_of_a_newer_release_is_refused():
    sql("INSERT INTO _yoyo_migration VALUES ('future', '9999_future', now())")
    try:
        with pytest.raises(FleetError, match="newer genie-fleet"):
            users.prepare_installation()
    finally:
        sql("DELETE FROM _yoyo_migration WHERE migration_hash = 'future'")
