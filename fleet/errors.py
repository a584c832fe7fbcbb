"""Errors whose message is written for the user."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

# The keys that lead to a value, such as ("env", "PATH"). Empty means the request as a whole.
Where = tuple[str | int, ...]


class Problem(NamedTuple):
    where: Where
    message: str


class FleetError(ValueError):
    """The request was refused and nothing changed. The message names the cause."""

    def __init__(self, message: str, *where: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems) or [Problem(where, message)]

    @property
    def where(self) -> Where:
        return self.problems[0].where


class NotFoundError(FleetError):
    pass


class ForbiddenError(FleetError):
    pass


class ThrottledError(FleetError):
    pass


class UnconfirmedError(FleetError):
    """The same request is accepted with the Agent's name typed out."""


class BusyError(FleetError):
    """Too many requests of this kind are waiting. The same request may succeed soon."""


class ConsentError(FleetError):
    """The same request is accepted once the person has agreed to this warning."""


# The warnings that a person has agreed to. None stands for a program, which cannot be asked.
Agreed = Collection[str] | None


def require_consent(agreed: Agreed, warning: str, *where: str) -> None:
    if warning and agreed is not None and warning not in agreed:
        raise ConsentError(warning, *where)


@contextlib.contextmanager
def at(*keys: str) -> Iterator[None]:
    """Put these keys before those of any refusal in the block, so that its place can be shown."""
    try:
        yield
    except FleetError as error:
        error.problems = [Problem((*keys, *where), message) for where, message in error.problems]
        raise
