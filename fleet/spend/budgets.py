"""How much of a budget is left. A month is a calendar month in UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fleet.spend.prices import dollars

WARN_AT = 0.8


@dataclass(frozen=True)
class Standing:
    budget: float  # 0 means none
    spent: float

    @property
    def is_used_up(self) -> bool:
        return self._has_reached(1)

    @property
    def is_low(self) -> bool:
        return self._has_reached(WARN_AT)

    def _has_reached(self, share: float) -> bool:
        return self.budget > 0 and round(self.spent, 9) >= round(share * self.budget, 9)

    def __str__(self) -> str:
        return f"{dollars(self.spent)} of {dollars(self.budget)}"


def is_looser(old: float, new: float) -> bool:
    return bool(old) and (not new or new > old)


def this_month() -> date:
    return datetime.now(UTC).date().replace(day=1)


def last_day(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1) - timedelta(days=1)
