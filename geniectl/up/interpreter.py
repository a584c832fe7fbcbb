"""What the Python that runs the control plane must be, and be started with."""

import os
import sys

from fleet.errors import FleetError

# As in pyproject.toml, whose limit some installers ignore. Ansible does not start on it.
TOO_NEW = (3, 15)
# Without the first, macOS ends a forked process that uses a system library. libpq uses one to look
# for Kerberos, unless the second says not to.
FOR_FORKS_ON_MACOS = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", "PGGSSENCMODE": "disable"}


def prepare() -> None:
    """Refuse a Python that runs no playbook. On macOS, begin again with what a fork needs."""
    if sys.version_info >= TOO_NEW:
        raise FleetError(
            "genie-fleet needs Python 3.11 to 3.14. Install it again with one of those: "
            "`uv tool install --reinstall --python 3.13 .`"
        )
    if sys.platform == "darwin" and not FOR_FORKS_ON_MACOS.keys() <= os.environ.keys():
        # The system reads its variable only when a program starts.
        command = [sys.executable, "-P", "-m", "geniectl", *sys.argv[1:]]
        os.execve(sys.executable, command, {**FOR_FORKS_ON_MACOS, **os.environ})
