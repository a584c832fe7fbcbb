"""Talk to a command on a terminal."""

import contextlib
import io
import os
import pty
import select
import subprocess


def converse(command, environment, answers):
    """Run it on a terminal, answer its questions in turn, and return its exit code and words."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    said, waiting, read_up_to = io.StringIO(), list(answers.items()), 0
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command], env=environment, **streams
    ) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 300)[0]:
                said.write(os.read(ours, 4096).decode(errors="replace"))
                if waiting and waiting[0][0] in said.getvalue()[read_up_to:]:
                    read_up_to = said.tell()
                    os.write(ours, f"{waiting.pop(0)[1]}\n".encode())
        os.close(ours)
    assert waiting == [], said.getvalue()
    return process.returncode, said.getvalue()
