import pytest


def long(*values, **options):
    """A further case of a story, which only `make test-long` runs."""
    return pytest.param(*values, marks=pytest.mark.long, **options)
