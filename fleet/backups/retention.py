"""Which snapshots retention removes. It only ever counts those of one series together."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Protocol, TypeVar


class Filed(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def taken_at(self) -> datetime: ...
    @property
    def volume(self) -> str: ...
    @property
    def by_teammate(self) -> bool: ...


S = TypeVar("S", bound=Filed)


def series_of(snapshot: Filed) -> tuple[str, bool]:
    """Name the series in which a snapshot is counted.

    A new volume never pushes out an old one's backups, nor a teammate the owner's.
    """
    return snapshot.volume, snapshot.by_teammate


def pushed_out(snapshots: Iterable[S], saved: S, kept: int) -> list[S]:
    """List what makes way for a snapshot that was just saved, which stays whatever its time."""
    earlier = [s for s in snapshots if series_of(s) == series_of(saved) and s.id != saved.id]
    return _newest_first(earlier)[kept - 1 :]


def lost_by_keeping(snapshots: Iterable[S], kept: int) -> list[S]:
    """List what the next backups would remove from the series that have more than `kept`."""
    by_series = defaultdict(list)
    for each in _newest_first(snapshots):
        by_series[series_of(each)].append(each)
    return [each for found in by_series.values() if found[kept:] for each in found[kept - 1 :]]


def _newest_first(snapshots: Iterable[S]) -> list[S]:
    return sorted(snapshots, key=lambda each: each.taken_at, reverse=True)
