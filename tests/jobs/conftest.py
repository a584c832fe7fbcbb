import pytest

from tests.support.records import add_marquee
from tests.support.scripted_hosts import ScriptedHosts


@pytest.fixture(autouse=True)
def marquee(store):
    return add_marquee()


@pytest.fixture
def hosts():
    return ScriptedHosts()
