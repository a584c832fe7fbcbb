"""The prices that admins have set."""

from fleet.spend.prices import Price
from fleet.store.db import Db

_NAMES = tuple(Price.model_fields)


def every(db: Db) -> dict[str, Price]:
    rows = db.execute(f"SELECT model, {', '.join(_NAMES)} FROM prices ORDER BY model")
    return {model: Price(**dict(zip(_NAMES, usd, strict=True))) for model, *usd in rows}


def put(db: Db, model: str, price: Price) -> None:
    """Store a price, and give it to the calls that had none. Those with a cost keep it."""
    values = price.in_full() | {"model": model}
    db.execute(
        """INSERT INTO prices VALUES
               (%(model)s, %(input)s, %(output)s, %(cache_read)s, %(cache_write)s)
           ON CONFLICT (model) DO UPDATE SET (input, output, cache_read, cache_write) =
               (%(input)s, %(output)s, %(cache_read)s, %(cache_write)s)""",
        values,
    )
    # No gateway has counted that cost, so it is filed under a journal that none has.
    db.execute(
        """UPDATE spend SET is_priced = true, journal = gen_random_uuid(), cost_usd = (
               greatest(input_tokens - cache_read_tokens - cache_write_tokens, 0) * %(input)s
               + cache_read_tokens * %(cache_read)s + cache_write_tokens * %(cache_write)s
               + output_tokens * %(output)s) / 1e6
           WHERE NOT is_priced AND lower(model) = %(model)s""",
        values,
    )


def remove(db: Db, model: str) -> bool:
    return db.execute("DELETE FROM prices WHERE model = %s", [model]).rowcount > 0
