"""Each process's pool of connections.

Left to itself, a pool retries while its callers wait. Here it closes as soon as Postgres is away,
so that callers get the reason at once, and the next caller opens a new one.
"""

import atexit
import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg_pool import ConnectionPool

MOST_CONNECTIONS = 32
OPTIONS: dict[str, Any] = {
    "connect_timeout": 5,
    "client_encoding": "utf8",
    "prepare_threshold": None,  # a prepared statement would outlive a migration
    "tcp_user_timeout": 20_000,  # finds a peer that vanished
}

# A fork inherits its parent's pools, and must neither use nor close them.
_pools: dict[tuple[int, str], ConnectionPool] = {}
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # callers report the failures


@contextlib.contextmanager
def connection(url: str) -> Iterator[psycopg.Connection[Any]]:
    """Lend a connection that works, for one transaction."""
    pool = _pool(url)
    with contextlib.ExitStack() as stack:
        try:
            db = stack.enter_context(pool.connection())
            pool.check_connection(db)
        except psycopg.OperationalError:
            pool.close()  # after a restart of Postgres, its other connections are dead too
            # This one either works, or raises with the reason that the pool kept to itself.
            db = stack.enter_context(psycopg.connect(url, **OPTIONS))
        yield db


def _pool(url: str) -> ConnectionPool:
    key = os.getpid(), url
    if key not in _pools or _pools[key].closed:
        _pools[key] = ConnectionPool(
            url,
            kwargs=OPTIONS,
            min_size=0,
            max_size=MOST_CONNECTIONS,
            max_idle=10,
            num_workers=1,
            reconnect_timeout=0,
            # In a thread, since closing waits for the pool's own, which calls this.
            reconnect_failed=lambda pool: threading.Thread(target=pool.close).start(),
            open=True,
        )
    return _pools[key]


@atexit.register
def _close() -> None:
    for (pid, _), pool in list(_pools.items()):
        if pid == os.getpid():
            pool.close()
