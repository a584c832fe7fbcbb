from pathlib import Path

import pytest

from fleet.deploy import genie_file
from fleet.errors import FleetError
from fleet.support import texts

CLEAN = """\
id: 0b0e7c1e-7d0b-4f4e-9d57-0f6c3a1c2b3a
name: Zoë
provider: claude-code
slot: 3
prompt: |
  Two
  lines
env:
  VERSION: 1.10
  ANSWER: no
  MODE: 0755
  EMPTY:
"""


def parse(content):
    content = content.encode() if isinstance(content, str) else content
    return genie_file.parse(texts.decode(content, "genie.yml"), Path("/genies/genie.yml"))


def test_values_are_taken_as_typed():
    assert parse(CLEAN).env == {"VERSION": "1.10", "ANSWER": "no", "MODE": "0755", "EMPTY": ""}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        f"\n\n{CLEAN}\n\n",
        CLEAN.rstrip(),
        CLEAN.replace("claude-code", "Claude-Code  ").replace("0b0e7c1e", "0B0E7C1E"),
    ],
)
def test_a_file_as_users_save_it_gives_the_same_genie(saved):
    assert parse(saved) == parse(CLEAN)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        ("", "should hold keys"),
        (CLEAN + "promt: x\n", "promt: Unknown key"),
        (CLEAN + "slot: 4\n", "Two keys are named 'slot'"),
        (CLEAN.replace("slot: 3", "slot: 250"), "slot: "),
        (CLEAN.replace("  lines", "\tlines"), "line 7"),
        (CLEAN + "password: short\n", "password: Use 16"),
        (CLEAN + "prompt_file: x.md\n", "either prompt or prompt_file"),
        (CLEAN + "files: [{path: a/x}, {path: b/x}]\n", "Two mounted files are named 'x'"),
        (CLEAN + "files: [{path: a, name: ../x}]\n", "not a plain file name"),
        (CLEAN + "files: [{url: 'file:///etc/passwd'}]\n", "http:// or https://"),
    ],
)
def test_a_bad_file_names_the_cause(saved, cause):
    with pytest.raises(FleetError, match=cause):
        parse(saved)


def test_an_error_never_quotes_a_secret():
    with pytest.raises(FleetError) as refusal:
        parse(CLEAN + "api_key: sk-canary-é\npassword: canary\n")
    assert "canary" not in str(refusal.value)
