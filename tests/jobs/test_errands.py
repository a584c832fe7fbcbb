import pytest

from fleet.errors import FleetError
from jobs.queue import errands, queues
from jobs.work import readings

ASK = errands.ask  # before the fixture replaces it


def test_with_no_worker_it_says_so_and_has_queued_one_job(store, monkeypatch):
    monkeypatch.setattr(errands, "WORKER_SECONDS", 0.3)

    with pytest.raises(FleetError, match="No worker is there"):
        ASK(readings.usage, "an id", seconds=60)

    assert queues.queue(queues.HOSTS).count == 1
