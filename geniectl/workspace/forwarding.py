"""Pass each connection to a local port on to a port in a Genie."""

import contextlib
import os
import socket
import threading
from typing import NoReturn

from fleet.errors import FleetError, ForbiddenError
from geniectl import output
from geniectl.workspace.streams import CHUNK_BYTES, Door


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise FleetError(
            f"The local port {port} cannot be used ({why}). Write LOCAL:PORT."
        ) from None


def serve(door: Door, server: socket.socket, port: int) -> NoReturn:
    """Go on until Ctrl-C, or until the panel refuses a ticket."""
    refusals: list[ForbiddenError] = []

    def carry(connection: socket.socket) -> None:
        try:
            with contextlib.suppress(OSError), door.open(port=port) as stream:
                stream.feed(iter(lambda: connection.recv(CHUNK_BYTES), b""))
                for _, chunk in stream.output():
                    connection.sendall(chunk)
        except ForbiddenError as refusal:
            refusals.append(refusal)
        except FleetError as error:
            output.note(str(error))
        finally:
            with connection, contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # a close alone would wait for the reader

    server.settimeout(0.5)
    while not refusals:
        with contextlib.suppress(TimeoutError):
            threading.Thread(target=carry, args=[server.accept()[0]], daemon=True).start()
    raise refusals[0]
