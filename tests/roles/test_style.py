"""Rules for the roles and the layout that no linter knows."""

import re
from collections import Counter

import pytest
import yaml

from fleet import assets
from lab.shell import run

SHELL_MODULES = {f"ansible.builtin.{name}" for name in ("shell", "command", "raw")}
SCRIPTS = sorted(assets.ROLES.glob("*/files/**/*.sh"))


def texts_in(value, key=""):
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(inner, name)
    elif isinstance(value, str):
        yield key, value


def test_no_task_has_more_than_five_lines_of_shell_or_of_anything_else():
    files = [*assets.ROLES.glob("*/tasks/*.yml"), *assets.PLAYBOOKS.glob("*.yml")]
    texts = [each for file in files for each in texts_in(yaml.safe_load(file.read_text()))]

    assert SHELL_MODULES & {key for key, _ in texts}
    assert [text for _, text in texts if len(text.splitlines()) > 5] == []


@pytest.mark.parametrize("role", ["genie_chat", "marquee"])
def test_every_default_is_a_documented_variable(role):
    defaults = yaml.safe_load((assets.ROLES / role / "defaults/main.yml").read_text())
    specs = yaml.safe_load((assets.ROLES / role / "meta/argument_specs.yml").read_text())

    documented = {name for each in specs["argument_specs"].values() for name in each["options"]}

    assert defaults.keys() - documented == set()


def test_no_script_is_a_template():
    assert len(SCRIPTS) > 20
    assert [path.name for path in SCRIPTS if re.search(r"\{\{ |\{%", path.read_text())] == []


def test_no_source_folder_but_the_store_has_more_than_16_python_files():
    listing = ("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.py", ":!tests")
    folders = Counter(name.rpartition("/")[0] for name in run(*listing, cwd=assets.ROOT).split())

    assert [folder for folder, count in folders.items() if count > 16] == ["fleet/store"]
