"""Errors whose message is written for the user."""


class FleetError(ValueError):
    """The request was refused and nothing changed. The message names the cause."""


class NotFoundError(FleetError):
    pass
