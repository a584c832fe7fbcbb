"""The control plane's side of a Genie's routes for tasks."""

import dataclasses
import json
from typing import Any
from uuid import UUID

from fleet.access.redaction import Redactor
from fleet.errors import FleetError
from fleet.genies import client as genie_client
from fleet.genies.probes import Endpoint
from fleet.settings import MB
from fleet.tasks import reports
from fleet.tasks.reports import Chore, M, Progress

# How long the Genie holds its answer back for news. An approval waits at most this long.
WAIT_SECONDS = 1
SYNC_SECONDS, CHORE_SECONDS = 15, 120
MOST_BYTES = 32 * MB
OLD_IMAGE = f"Its Genie's image is from before tasks. {genie_client.UPDATE_THE_IMAGE}"


class Link:
    """Calls to one Genie, over a connection that is kept.

    They raise OSError if it is silent, and FleetError if asking again would not help.
    """

    def __init__(self, endpoint: Endpoint, password: str, redactor: Redactor) -> None:
        self._kept = endpoint.connections()
        self._endpoint = dataclasses.replace(endpoint, kept=self._kept)
        self._password, self._redactor = password, redactor

    def sync(self, task_id: UUID, turn_id: UUID, asked: dict[str, Any]) -> Progress:
        body = asked | {"wait": WAIT_SECONDS}
        return self._post(Progress, f"/api/tasks/{task_id}/turns/{turn_id}", body, SYNC_SECONDS)

    def chore(self, task_id: UUID, chore: str, body: str) -> Chore:
        return self._post(Chore, f"/api/tasks/{task_id}/{chore}", {"body": body}, CHORE_SECONDS)

    def close(self) -> None:
        self._kept.close()

    def _post(self, report: type[M], path: str, body: dict[str, Any], seconds: float) -> M:
        headers, sent = genie_client.bearer(self._password), json.dumps(body).encode()
        status, content = self._endpoint.exchange("POST", path, headers, sent, seconds, MOST_BYTES)
        if status == 200:
            try:
                return reports.read(report, json.loads(content), self._redactor)
            except (ValueError, RecursionError):
                raise FleetError("Its Genie sent a report that cannot be read.") from None
        # Traefik also answers 404, for a Genie whose route is missing.
        if status == 404 and genie_client.activity(self._endpoint, self._password).lacks_tasks:
            raise FleetError(OLD_IMAGE)
        raise ConnectionError(f"HTTP {status}")
