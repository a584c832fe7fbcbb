"""Serve the panel with gunicorn."""

import logging
import os
import socket
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from fleet.errors import FleetError
from fleet.settings import settings
from fleet.support import open_files
from jobs.queries import waiting_rooms
from panel.app import create_app

# These never wait for a Genie or a host.
FREE_THREADS = 12


class _Logger(Logger):
    def setup(self, cfg: Any) -> None:
        """Send gunicorn's messages to the control plane's own log, whose format may be JSON."""
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class _Gunicorn(BaseApplication):
    def __init__(self, listener: socket.socket) -> None:
        self._app = create_app()
        self._listener = listener
        super().__init__()

    def load_config(self) -> None:
        for name, value in {
            "bind": f"fd://{os.dup(self._listener.fileno())}",
            "worker_class": "gthread",
            "threads": FREE_THREADS + sum(room.size for room in waiting_rooms.ROOMS),
            "graceful_timeout": 2,
            "logger_class": _Logger,
            "control_socket_disable": True,
        }.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def listen() -> socket.socket:
    host, _, port = settings().listen.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family)
    except (OSError, ValueError, OverflowError) as error:
        advice = "Set GENIE_LISTEN to a free ADDRESS:PORT."
        raise FleetError(
            f"The panel cannot listen on {settings().listen}: {error}. {advice}"
        ) from None


def serve(listener: socket.socket) -> None:
    open_files.allow(1024 + 2 * settings().waiting_asks)
    _Gunicorn(listener).run()
