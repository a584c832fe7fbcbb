import pytest

from tests.support.records import running_chat


@pytest.fixture
def chat(marquee):
    return running_chat(marquee)
