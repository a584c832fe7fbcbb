"""The JSON API. Its operations know nothing of HTTP, so geniectl also calls them directly."""

from api import (
    agents,  # noqa: F401
    backups,  # noqa: F401
    fleet,  # noqa: F401
    genies,  # noqa: F401
    marquees,  # noqa: F401
    people,  # noqa: F401
    routines,  # noqa: F401
    spend,  # noqa: F401
    tasks,  # noqa: F401
)
from api.operation import OPERATIONS

__all__ = ["OPERATIONS"]
