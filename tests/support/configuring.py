import contextlib
import os
from unittest import mock

from fleet.settings import settings
from jobs.queue import queues


def reload_settings():
    for cached in (settings, queues.redis):
        cached.cache_clear()


@contextlib.contextmanager
def configured(**values):
    environment = {f"GENIE_{name.upper()}": str(value) for name, value in values.items()}
    try:
        with mock.patch.dict(os.environ, environment):
            reload_settings()
            yield
    finally:
        reload_settings()
