"""Join this process's standard input and output to a command in a Genie."""

import contextlib
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator

from geniectl.workspace.streams import CHUNK_BYTES, OUTPUT, Door, Stream


def run(door: Door, arguments: list[str], on_a_terminal: bool) -> int:
    """Run `genie ARGUMENTS` there, and return its exit status."""
    terminal = _size() | {"name": os.environ.get("TERM", "")} if on_a_terminal else None
    with (
        door.open(run=arguments, terminal=terminal) as stream,
        _handing_over_the_terminal(stream) if terminal else contextlib.nullcontext(),
    ):
        # Not through sys.stdin, whose lock a thread that still reads would hold at the exit.
        stream.feed(iter(lambda: os.read(0, CHUNK_BYTES), b""))
        for channel, chunk in stream.output():
            sink = sys.stdout.buffer if channel == OUTPUT else sys.stderr.buffer
            sink.write(chunk)
            sink.flush()
    return stream.status


@contextlib.contextmanager
def _handing_over_the_terminal(stream: Stream) -> Iterator[None]:
    def resized(*_: object) -> None:
        threading.Thread(target=stream.tell, kwargs=_size(), daemon=True).start()

    before = termios.tcgetattr(0)
    signal.signal(signal.SIGWINCH, resized)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    tty.setraw(0, termios.TCSADRAIN)  # which keeps what was typed ahead
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _size() -> dict[str, int | str]:
    columns, rows = os.get_terminal_size(1)
    return {"rows": rows or 24, "cols": columns or 80}
