import multiprocessing

import psycopg
import pytest

from fleet.store.db import DatabaseDownError, database_url, transaction
from tests.support.configuring import configured
from tests.support.records import at_once, sql


def backend():
    return sql("SELECT pg_backend_pid()")[0][0]


def test_a_transaction_that_raises_is_rolled_back():
    with pytest.raises(ZeroDivisionError), transaction() as db:
        db.execute("DELETE FROM marquees")
        raise ZeroDivisionError

    assert sql("SELECT name FROM marquees") == [("mq1",)]


def test_connections_that_postgres_has_ended_cost_no_transaction():
    at_once(lambda _: sql("SELECT pg_sleep(0.05)"), range(5))
    with psycopg.connect(database_url()) as db:
        db.execute("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                      WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()""")

    assert [sql("SELECT 1") for _ in range(6)] == [[(1,)]] * 6


def test_a_fork_neither_uses_nor_ends_its_parents_connection():
    context = multiprocessing.get_context("fork")
    childs = context.Value("i")
    with transaction() as db:
        child = context.Process(target=lambda: setattr(childs, "value", backend()))
        child.start()
        child.join()

        assert childs.value not in (0, db.execute("SELECT pg_backend_pid()").fetchone()[0])


def test_a_postgres_that_is_away_is_reported_with_its_reason(tmp_path):
    with configured(home=tmp_path), pytest.raises(DatabaseDownError, match="No such file"):
        backend()
