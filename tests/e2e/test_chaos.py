import pytest

from tests.support.chaos import Chaos


@pytest.mark.long
def test_chaos_breaks_no_promise(fleet, seed, pytestconfig):
    Chaos(fleet, seed).run(pytestconfig.option.actions)
