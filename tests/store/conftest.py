import pytest

from tests.support.records import add_marquee


@pytest.fixture(autouse=True)
def marquee(store):
    return add_marquee()
