"""Run geniectl in this process where that makes no difference. Starting Python costs a second."""

import os
import subprocess
from unittest import mock

from click.testing import CliRunner

from geniectl.main import main
from lab.control_plane import GENIECTL, ControlPlane
from lab.shell import LabError
from tests.support.configuring import reload_settings

# These start or become other programs.
NEED_A_PROCESS = (("exec",), ("up",), ("control-plane", "restore"))


def run(plane, *arguments, stdin=""):
    arguments = tuple(map(str, arguments))
    if any(arguments[: len(command)] == command for command in NEED_A_PROCESS):
        return run_process(plane.environment, *arguments, stdin=stdin, program=plane.geniectl)
    if plane.geniectl != GENIECTL:
        return plane.run_warm(plane.environment, arguments, stdin)
    try:
        with mock.patch.dict(os.environ, plane.environment):
            reload_settings()
            done = CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    finally:
        reload_settings()
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def run_process(environment, *arguments, stdin="", program=GENIECTL):
    options = {"env": environment, "input": stdin, "capture_output": True, "text": True}
    return subprocess.run([program, *arguments], **options)


def succeed(plane, *arguments, stdin=""):
    done = run(plane, *arguments, stdin=stdin)
    if done.returncode:
        raise LabError(f"{arguments} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.removesuffix("\n")


class OtherPlane(ControlPlane):
    """A test's own control plane, beside the shared one."""

    ctl = succeed
