"""The gateway's two commands, with the folders that its container has."""

import asyncio
import json
import resource
import signal
import sys
from pathlib import Path

from runtime.edge.gateway.spend.journal import BY_HAND, Journal

FOLDER, SOCKETS, SCRATCH = Path("/gateway"), Path("/sockets"), Path("/tmp")
LIBRARIES = "/opt/gateway"
PORT = 39000


async def serve() -> None:
    sys.path.insert(0, LIBRARIES)
    from runtime.edge.gateway.serve import Gateway

    # Some engines allow 1,024 open files, which a few busy Genies would use up.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gateway = Gateway(FOLDER, SOCKETS, SCRATCH)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, gateway.is_to_end.set)
    await gateway.run("0.0.0.0", PORT)


def print_journal() -> None:
    """Print the calls and refused names of hand-run Genies, which no control plane collects."""
    for entry in Journal(FOLDER / "journal.db").after(BY_HAND, ""):
        print(json.dumps(entry))
