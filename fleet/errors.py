"""Errors whose message is written for the user."""

import contextlib
from collections.abc import Iterator


class FleetError(ValueError):
    """The request was refused and nothing changed. The message names the cause."""

    # The keys that lead to the value at fault, where the request was a document.
    where: tuple[str | int, ...] = ()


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


@contextlib.contextmanager
def at(*keys: str) -> Iterator[None]:
    """Attach these keys of a file to any refusal in the block, so that its line can be named."""
    try:
        yield
    except FleetError as error:
        error.where = (*keys, *error.where)
        raise
