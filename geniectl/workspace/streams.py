"""Open a stream to a Genie, on a ticket from the panel.

runtime/genie/access/streams.py describes the frames.
"""

import contextlib
import functools
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import aiohttp
from yarl import URL

from fleet.errors import FleetError
from fleet.genies.client import NEEDS_NEW_IMAGE, TICKET_SECONDS
from fleet.support import loop
from geniectl.client import call

OUTPUT, ERRORS = 1, 2
CHUNK_BYTES = 256 * 1024
# A Genie pings every few seconds, but not while a backup has frozen it.
SILENCE = aiohttp.ClientWSTimeout(ws_receive=30 * 60, ws_close=1)
BROKEN = "The connection to the Genie ended early. It may have been stopped or restarted."


class Stream:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._input_problem: Exception | None = None
        self.status = 0

    def tell(self, **message: Any) -> None:
        with contextlib.suppress(OSError, aiohttp.ClientError):  # the output's end says why
            loop.run(self._socket.send_json(message))

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Send the input in the background. A thread, since reading it can block for ever."""

        def send_all() -> None:
            try:
                for chunk in chunks:
                    with contextlib.suppress(OSError, aiohttp.ClientError):
                        loop.run(self._socket.send_bytes(chunk))
                        continue
                    return
                self.tell(end=True)
            except Exception as error:  # noqa: BLE001 - whoever reads the output raises it
                self._input_problem = error
                loop.run(self._socket.close())

        threading.Thread(target=send_all, daemon=True).start()

    def output(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece with its channel, until the end. That sets `status`."""
        with contextlib.suppress(TimeoutError):
            while (frame := loop.run(self._socket.receive())).type is aiohttp.WSMsgType.BINARY:
                yield frame.data[0], frame.data[1:]
            if frame.type is aiohttp.WSMsgType.TEXT:
                if "error" in (last := frame.json()):
                    raise FleetError(printable(str(last["error"])))
                self.status = int(last["status"])
                return
        raise self._input_problem or FleetError(BROKEN)


class Door:
    """The way into one Genie. Each ticket that it takes is in the audit log, with the purpose."""

    def __init__(self, genie_id: str, purpose: str) -> None:
        self._ask = functools.partial(call, "enter_genie", genie=genie_id, purpose=purpose)
        self._entry, self._asked_at = self._ask(), time.time()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def open(self, **wish: Any) -> Iterator[Stream]:
        with self._lock:
            if time.time() - self._asked_at > TICKET_SECONDS / 2:
                self._entry, self._asked_at = self._ask(), time.time()
        stack = contextlib.AsyncExitStack()
        try:
            stream = Stream(loop.run(self._connect(stack)))
            stream.tell(**wish)
            yield stream
        finally:
            loop.run(stack.aclose())

    def ask(self, *command: str) -> tuple[int, str]:
        """Run a short command, and return its exit status and all that it said."""
        with self.open(run=["run", *command]) as stream:
            stream.tell(end=True)
            said = b"".join(chunk for _, chunk in stream.output())
        return stream.status, said.decode(errors="replace").strip()

    async def _connect(self, stack: contextlib.AsyncExitStack) -> aiohttp.ClientWebSocketResponse:
        url, problem = URL(self._entry["url"]), ""
        headers = {"Host": url.authority, "Authorization": f"Bearer {self._entry['ticket']}"}
        timeout = aiohttp.ClientTimeout(total=30, sock_connect=5)
        session = aiohttp.ClientSession(headers=headers, timeout=timeout)
        await stack.enter_async_context(session)
        trust = ssl.create_default_context(cadata=self._entry["ca"] or None)
        tls: dict[str, Any] = {"ssl": trust, "server_hostname": url.host}
        # The certificate is checked for the Genie's name, whichever of the two leads there.
        for host in filter(None, (url.host, self._entry["address"])):
            there = url.with_host(host)
            try:
                connecting = session.ws_connect(there / "api/stream", timeout=SILENCE, **tls)
                socket: aiohttp.ClientWebSocketResponse = await stack.enter_async_context(
                    connecting
                )
                return socket
            except aiohttp.WSServerHandshakeError as refusal:
                async with session.get(there / "api/health", **tls) as health:
                    raise FleetError(_why(refusal.status, health.ok)) from None
            except (aiohttp.ClientError, TimeoutError) as error:
                problem = str(error) or "no answer in time"
        raise FleetError(f"The Genie cannot be reached at {url}: {problem}")


def printable(text: str) -> str:
    """What a Genie says must not steer the terminal that shows it."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)


def _why(status: int, is_healthy: bool) -> str:
    if not is_healthy:
        return f"The Genie does not answer (HTTP {status}). Try again when it runs."
    if status == 404:
        return f"That {NEEDS_NEW_IMAGE}"
    return "The Genie refused the ticket. It may be about to restart, or its clock may be wrong."
