"""Move every secret to the first key. Any column named sealed_* is one, so none is forgotten."""

from collections import Counter

from psycopg import sql

from fleet.access import keys
from fleet.store.db import Db, transaction


def key_use(db: Db) -> Counter[str]:
    """Count the secrets that each key id encrypts."""
    return Counter(keys.id_of(sealed) for _, _, sealed in _sealed(db))


def reseal() -> int:
    """Encrypt every secret under the first key.

    Each value has its own transaction, so an interruption leaves each under a listed key.
    """
    with transaction() as db:
        first = keys.ids()[0]
        old = [each for each in _sealed(db) if keys.id_of(each[2]) != first]
        for _, _, sealed in old:
            keys.decrypt(sealed)  # a missing key is named before anything is written
        db.commit()
        for table, column, sealed in old:
            # Conditional, since a user may have saved a new secret meanwhile.
            query = sql.SQL("UPDATE {0} SET {1} = %s WHERE {1} = %s").format(table, column)
            db.execute(query, [keys.encrypt(keys.decrypt(sealed)), sealed])
            db.commit()
    return len(old)


def _sealed(db: Db) -> list[tuple[sql.Identifier, sql.Identifier, str]]:
    columns = db.execute(
        r"""SELECT table_name, column_name FROM information_schema.columns
            WHERE table_schema = current_schema() AND column_name LIKE 'sealed\_%' ORDER BY 1, 2"""
    ).fetchall()
    found = []
    for table, column in (map(sql.Identifier, names) for names in columns):
        query = sql.SQL("SELECT {1} FROM {0} WHERE {1} IS NOT NULL").format(table, column)
        found += [(table, column, sealed) for (sealed,) in db.execute(query)]
    return found
