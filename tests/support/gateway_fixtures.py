import tempfile

import pytest

from lab.services.model import ScriptedModel
from tests.support.local_gateway import LocalGateway


@pytest.fixture
def short_path(monkeypatch):
    """A folder for a gateway. A socket's path can have 107 bytes, and pytest's own are long."""
    # Here the servers are on loopback, which would otherwise mean the Genie itself.
    monkeypatch.setattr("fleet.gateway.networks.is_loopback", lambda url: False)
    with tempfile.TemporaryDirectory(prefix="gw", dir="/tmp") as folder:
        yield folder


@pytest.fixture
def gateway(short_path):
    with LocalGateway(short_path) as running:
        yield running


@pytest.fixture
def model():
    with ScriptedModel("127.0.0.1") as scripted:
        yield scripted
