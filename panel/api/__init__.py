"""The JSON API. Its operations know nothing of HTTP, so geniectl also calls them directly."""

from panel.api import agents, backups, fleet, genies, marquees, people  # noqa: F401
from panel.api.operation import OPERATIONS

__all__ = ["OPERATIONS"]
