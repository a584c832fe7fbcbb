"""The ports that something in the Genie listens on."""

import contextlib
import errno
import ipaddress
import os
import sys
from pathlib import Path

from runtime.genie.config import PORT

# The server, a CLI's status, the gateway, and the MCP relays, which add a token to any request.
OWN = range(PORT, PORT + 200)
LISTENING = "0A"


def listening() -> dict[int, str]:
    """Return each port, with an address at which it is reached."""
    found: dict[int, str] = {}
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError):  # a kernel without IPv6
            for line in Path("/proc/net", table).read_text().splitlines()[1:]:
                _, local, _, state, _, _, _, owner, *_ = line.split()
                address, port = local.split(":")
                # Docker's own resolver is root's.
                if state == LISTENING and int(owner) == os.getuid() and int(port, 16) not in OWN:
                    found.setdefault(int(port, 16), _reachable(address))
    return found


def address_of(port: int) -> str:
    if address := listening().get(port):
        return address
    raise ConnectionRefusedError(
        errno.ECONNREFUSED, f"Nothing listens on port {port} in the Genie."
    )


def _reachable(written: str) -> str:
    words = (int(written[start : start + 8], 16) for start in range(0, len(written), 8))
    address = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    if address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "::1"
    return str(getattr(address, "ipv4_mapped", None) or address)
