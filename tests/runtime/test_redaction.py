from hypothesis import given, seed, settings
from hypothesis.strategies import lists, sampled_from

from runtime.genie.tasks.redaction import Redactor

SECRETS = ["abcabd", "abcabdxyz", "dxyzab"]


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(lists(sampled_from(["a", "ab", "abc", "abd", "d", "xyz", "x", "yzab", " "]), max_size=12))
def test_text_in_pieces_is_redacted_as_it_would_be_whole(pieces):
    redactor, said, held = Redactor(SECRETS), "", ""

    for piece in pieces:
        safe, held = redactor.split(held + piece)
        said += safe

    assert said + redactor.clean(held) == redactor.clean("".join(pieces))


def test_a_cut_leaves_no_part_of_a_secret():
    assert Redactor(["canary-in-the-mine"]).cut("a canary-in-the-mine", 9).startswith("a [redact\n")
