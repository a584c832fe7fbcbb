"""Cron expressions in a named time zone. Where clocks change, they run as in Debian's cron."""

import functools
import itertools
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
FIELDS = "five fields: minute, hour, day of the month, month and weekday, such as 0 7 * * mon-fri"


def times_after(expression: str, zone: str, moment: datetime, count: int = 1) -> list[datetime]:
    """List the next times, in UTC."""
    local = CronSim(expression, moment.astimezone(zoneinfo.ZoneInfo(zone)))
    # In an hour that comes twice, the library may name a time of its first round.
    later = (each for each in (time.astimezone(UTC) for time in local) if each > moment)
    return list(itertools.islice(later, count))


def in_words(expression: str) -> str:
    return CronSim(expression, datetime.now(UTC)).explain()


def _expression(text: str) -> str:
    expression = " ".join(text.split())
    expression = NICKNAMES.get(expression.lower(), expression)
    if not expression:
        return ""
    if len(expression.split()) != 5 or len(expression) > 200:
        raise ValueError(f"Give {FIELDS}")
    try:
        found = times_after(expression, "UTC", datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{error}. Give {FIELDS}") from None
    if not found:
        raise ValueError("That day never comes")
    return expression


@functools.cache
def _zones() -> dict[str, str]:
    # The first of these is whatever one machine is set to.
    names = zoneinfo.available_timezones() - {"localtime", "Factory"}
    return {name.lower(): name for name in names}


def _zone(text: str) -> str:
    if name := _zones().get(text.strip().lower() or "utc"):
        return name
    raise ValueError("That is no time zone. Give one such as UTC or Europe/Berlin")


Expression = Annotated[str, AfterValidator(_expression)]
Zone = Annotated[str, AfterValidator(_zone)]
