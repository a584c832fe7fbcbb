"""Run another installation's geniectl many times on one start of Python, which costs a second.

As a program, this file is run by that installation's Python, and forks for each command.
"""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path


@contextlib.contextmanager
def started(python):
    """Yields a function like subprocess.run, for the commands that start no other program."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-I", Path(__file__)], **pipes, text=True, env={}) as server:

        def run(environment, arguments, stdin):
            print(json.dumps([environment, arguments, stdin]), file=server.stdin, flush=True)
            return subprocess.CompletedProcess(arguments, *json.loads(server.stdout.readline()))

        yield run


def serve():
    from click.testing import CliRunner

    from geniectl.main import main

    while line := sys.stdin.readline():
        if os.fork() == 0:
            environment, arguments, stdin = json.loads(line)
            os.environ.update(environment)
            done = CliRunner().invoke(main, arguments, input=stdin)
            print(json.dumps([done.exit_code, done.stdout, done.stderr]), flush=True)
            os._exit(0)
        if os.wait()[1]:
            sys.exit("geniectl has crashed.")


if __name__ == "__main__":
    serve()
