"""Failed logins, counted in Postgres so that every panel process sees them."""

import ipaddress
from datetime import timedelta

from fleet.errors import ThrottledError
from fleet.store.db import Db
from fleet.store.tokens import hashed

WINDOW = timedelta(minutes=15)
# The last is high, so that a stranger cannot easily lock a user out from elsewhere.
MOST_FOR_BOTH, MOST_FOR_ADDRESS, MOST_FOR_NAME = 5, 20, 100


def attempt(db: Db, name: str, address: str) -> None:
    """Count a login attempt before its password is checked, so that parallel guesses count."""
    key = _key(name, address)
    db.execute("SELECT pg_advisory_xact_lock(hashtext('genie-fleet logins'))")
    db.execute("DELETE FROM login_attempts WHERE at < now() - %s", [WINDOW])
    [(too_many,)] = db.execute(
        f"""SELECT count(*) FILTER (WHERE name_hash = %(name)s AND address = %(address)s)
                       >= {MOST_FOR_BOTH}
                OR count(*) FILTER (WHERE address = %(address)s) >= {MOST_FOR_ADDRESS}
                OR count(*) FILTER (WHERE name_hash = %(name)s) >= {MOST_FOR_NAME}
            FROM login_attempts""",
        key,
    ).fetchall()
    if too_many:
        raise ThrottledError("Too many failed logins. Try again in 15 minutes.")
    db.execute("INSERT INTO login_attempts VALUES (now(), %(name)s, %(address)s)", key)


def forgive(db: Db, name: str, address: str | None = None) -> None:
    query = """DELETE FROM login_attempts
               WHERE name_hash = %(name)s AND (address = %(address)s OR %(anywhere)s)"""
    db.execute(query, {**_key(name, address or ""), "anywhere": address is None})


def _key(name: str, address: str) -> dict[str, str]:
    try:
        ip = ipaddress.ip_address(address)
        # One IPv6 customer has a whole /64.
        address = str(ipaddress.ip_network((ip, 32 if ip.version == 4 else 64), strict=False))
    except ValueError:
        address = ""
    # Hashed, since people type their password there by mistake.
    return {"name": hashed(name.strip().lower()), "address": address}
