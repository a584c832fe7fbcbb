"""Connections. A few are kept for the next transaction, and never across a fork."""

import atexit
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import psycopg
from psycopg import sql
from psycopg.rows import class_row

from fleet.errors import FleetError
from fleet.settings import settings

Db = psycopg.Connection[Any]
Params = Sequence[Any] | Mapping[str, Any] | None
T = TypeVar("T")


class DatabaseDownError(FleetError):
    pass


DATABASE_AWAY = (DatabaseDownError, psycopg.OperationalError)


MOST_IDLE = 2
_idle: list[tuple[str, Db]] = []


def database_url() -> str:
    private = f"postgresql://genie@/postgres?host={quote(str(settings().postgres_dir))}&port=5432"
    return settings().database_url or private


@contextlib.contextmanager
def transaction() -> Iterator[Db]:
    url = database_url()
    db = _reuse(url) or _connect(url)
    try:
        yield db
        db.commit()
    except BaseException:
        db.close()  # which rolls back
        raise
    if len(_idle) < MOST_IDLE:
        _idle.append((url, db))
    else:
        db.close()


@atexit.register
def _close_idle() -> None:
    with contextlib.suppress(IndexError):
        while True:
            _idle.pop()[1].close()


os.register_at_fork(before=_close_idle)


def _reuse(url: str) -> Db | None:
    with contextlib.suppress(IndexError):
        while True:
            its_url, db = _idle.pop()
            with contextlib.suppress(psycopg.Error):
                if its_url == url:
                    db.execute("")  # begins the transaction, and fails if Postgres has restarted
                    return db
            db.close()
    return None


def _connect(url: str) -> Db:
    # A prepared statement would outlive a migration, and the timeout finds a peer that vanished.
    options: dict[str, Any] = {"prepare_threshold": None, "tcp_user_timeout": 20_000}
    try:
        return psycopg.connect(url, connect_timeout=5, client_encoding="utf8", **options)
    except psycopg.OperationalError as error:
        reason = str(error).splitlines()[0]
        raise DatabaseDownError(
            f"No Postgres answers. Is `geniectl up` running? ({reason})"
        ) from None


def many(db: Db, record: type[T], query: str | sql.Composed, params: Params = None) -> list[T]:
    return db.cursor(row_factory=class_row(record)).execute(query, params).fetchall()


def one(db: Db, record: type[T], query: str | sql.Composed, params: Params = None) -> T | None:
    return next(iter(many(db, record, query, params)), None)


def column(db: Db, query: str, params: Params = None) -> list[Any]:
    return [row[0] for row in db.execute(query, params)]


def database_identity(db: Db) -> str:
    """A restored dump or a promoted copy has another cluster id, table id or timeline."""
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
def unique(messages: Mapping[str, str]) -> Iterator[None]:
    """Explain a unique violation, by the name of its index."""
    try:
        yield
    except psycopg.errors.UniqueViolation as error:
        raise FleetError(messages[error.diag.constraint_name or ""]) from None
