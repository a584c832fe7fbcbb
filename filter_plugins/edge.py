"""Addresses for the marquee role."""

from collections.abc import Callable
from typing import Any

from fleet.genies import slots
from fleet.tls import acme_dns
from fleet.tls.config import PRESET_DIRECTORIES


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "genie_free_range": slots.free_range,
            "genie_subnet": slots.subnet,
            "genie_with_dns_port": acme_dns.with_port,
            "genie_preset_directory": PRESET_DIRECTORIES.get,
        }
