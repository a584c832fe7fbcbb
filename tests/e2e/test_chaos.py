import pytest

from tests.support.chaos import Chaos


def test_a_short_run_of_chaos_breaks_no_promise(fleet):
    Chaos(fleet, seed=0).run(actions=10)


@pytest.mark.long
def test_chaos_breaks_no_promise(fleet, seed, pytestconfig):
    Chaos(fleet, seed).run(pytestconfig.option.actions)
