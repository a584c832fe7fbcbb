"""An ansible-playbook that has done its imports, and forks for each run.

Starting Python and Ansible costs more than all the rest of a deploy's own work. The playbooks,
plugins and settings are the same as without it; see jobs/ansible/warm_client.py.
"""

import contextlib
import gc
import logging
import marshal
import os
import shutil
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from fleet import assets
from fleet.settings import settings
from jobs.ansible import playbooks
from plugin_utils import processes


def serve() -> None:
    path = settings().ansible_socket
    shutil.rmtree(path.parent, ignore_errors=True)
    path.parent.mkdir(mode=0o700)
    _become(playbooks.shared_environment(path.parent))
    _load()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        while True:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    listener.close()
                    _attend(client)


def _become(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    settings.cache_clear()


def _load() -> None:
    with Path(os.devnull).open("r+") as nowhere:  # Ansible refuses a terminal that does not block
        for descriptor in (0, 1):
            os.dup2(nowhere.fileno(), descriptor)
    sys.stdout = os.fdopen(1, "w", buffering=1, encoding="utf-8", closefd=False)
    # Only now, since Ansible reads its settings when it is imported.
    from plugin_utils import internals

    internals.warm_up(sorted(assets.ROLES.iterdir()))
    gc.freeze()


def _attend(client: socket.socket) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        streams = socket.recv_fds(client, 1, 3)[1]
        command, environment = marshal.loads(client.makefile("rb").read())
        folder = Path(environment["GENIE_RUN_FOLDER"])
        processes.register(folder)
        if (run := os.fork()) == 0:
            client.close()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
                os.close(descriptor)
            _play(list(command), environment, folder)
        code = os.waitstatus_to_exitcode(os.waitpid(run, 0)[1])
        if processes.is_gone(int(environment["GENIE_WORKER_PID"])):
            processes.clear_away(folder)  # the run may have ended before its leash could
        client.sendall(b"%d" % (code if code >= 0 else 128 - code))
    finally:
        os._exit(0)


def _play(command: list[str], environment: dict[str, str], folder: Path) -> NoReturn:
    code = 250
    try:
        from plugin_utils import internals

        _become(environment)
        settings()  # once, and not in each task's process
        gc.disable()  # a run is short, and a collection copies every page that it visits
        logging.root.handlers.clear()
        os.chdir(folder)
        (folder / "local").mkdir(exist_ok=True)
        sys.argv = command
        internals.run_warm(command, folder / "local")
    except SystemExit as ending:
        code = ending.code if isinstance(ending.code, int) else 1
    except BaseException:  # noqa: BLE001 - as Python itself would
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(code)
