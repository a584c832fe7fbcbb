"""Transactions, and helpers that read rows into records."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import psycopg
from psycopg import sql
from psycopg.rows import class_row

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.store import pool

Db = psycopg.Connection[Any]
Params = Sequence[Any] | Mapping[str, Any] | None
T = TypeVar("T")


class DatabaseDownError(FleetError):
    pass


DATABASE_AWAY = (DatabaseDownError, psycopg.OperationalError)


def database_url() -> str:
    private = f"postgresql://genie@/postgres?host={quote(str(settings().postgres_dir))}&port=5432"
    return settings().database_url or private


@contextlib.contextmanager
def transaction() -> Iterator[Db]:
    """Commit when the block ends, and roll back if it raises."""
    with contextlib.ExitStack() as stack:
        try:
            db = stack.enter_context(pool.connection(database_url()))
        except psycopg.OperationalError as error:
            reason = str(error).splitlines()[0]
            raise DatabaseDownError(
                f"No Postgres answers. Is `geniectl up` running? ({reason})"
            ) from None
        yield db


@contextlib.contextmanager
def snapshot() -> Iterator[Db]:
    """Like `transaction`, and every query in the block sees the same moment."""
    with transaction() as db:
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield db


def many(db: Db, record: type[T], query: str | sql.Composed, params: Params = None) -> list[T]:
    return db.cursor(row_factory=class_row(record)).execute(query, params).fetchall()


def one(db: Db, record: type[T], query: str | sql.Composed, params: Params = None) -> T | None:
    return next(iter(many(db, record, query, params)), None)


def column(db: Db, query: str, params: Params = None) -> list[Any]:
    return [row[0] for row in db.execute(query, params)]


def database_identity(db: Db) -> str:
    """Return a text that changes when the database is restored from a dump or a copy."""
    query = """SELECT concat_ws('/', (pg_control_system()).system_identifier,
               (pg_control_checkpoint()).timeline_id, 'chats'::regclass::oid)"""
    return str(column(db, query)[0])


def insert(db: Db, record: type[T], table: str, values: Mapping[str, Any]) -> T:
    query = sql.SQL("INSERT INTO {} ({}) VALUES ({}) RETURNING *").format(
        sql.Identifier(table),
        sql.SQL(", ").join(map(sql.Identifier, values)),
        sql.SQL(", ").join(map(sql.Placeholder, values)),
    )
    return many(db, record, query, values)[0]


def update(db: Db, record: type[T], table: str, row_id: Any, values: Mapping[str, Any]) -> T:
    assignments = (sql.Identifier(name) + sql.SQL(" = ") + sql.Placeholder(name) for name in values)
    query = sql.SQL("UPDATE {} SET {} WHERE id = %(id)s RETURNING *").format(
        sql.Identifier(table), sql.SQL(", ").join(assignments)
    )
    return many(db, record, query, {**values, "id": row_id})[0]


@contextlib.contextmanager
def unique(**refusals: FleetError) -> Iterator[None]:
    """Explain a unique violation, by the name of its index."""
    try:
        yield
    except psycopg.errors.UniqueViolation as error:
        raise refusals[error.diag.constraint_name or ""] from None
