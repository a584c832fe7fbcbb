"""End a job's playbook when its worker dies, and remove the secrets that the worker left."""

import os
import threading
import time
from pathlib import Path

from ansible.plugins.callback import CallbackBase

from plugin_utils import processes


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "genie_leash"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        threading.Thread(target=_follow_worker, daemon=True).start()


def _follow_worker() -> None:
    while not processes.is_gone(int(os.environ["GENIE_WORKER_PID"])):
        time.sleep(0.2)
    processes.clear_away(Path(os.environ["GENIE_RUN_FOLDER"]))
    os._exit(1)
