"""The control plane's own log, as text or as one JSON object a line."""

import logging

from pythonjsonlogger.json import JsonFormatter

from fleet.settings import settings


def configure() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(processName)s: %(message)s"))
    if settings().log_format == "json":
        names = {"levelname": "level", "processName": "part", "name": "logger"}
        fields = " ".join(f"%({name})s" for name in (*names, "message"))
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp=True))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("yoyo").setLevel(logging.WARNING)
    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # it may quote a URL, which is a secret
