"""Address ranges for the marquee role."""

from collections.abc import Callable
from typing import Any

from fleet import slots


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"genie_free_range": slots.free_range, "genie_subnet": slots.subnet}
