"""The manual is current, and its links and file names lead somewhere."""

import re

import pytest

from fleet import assets
from fleet.settings import Settings
from scripts import reference

PAGES = [*assets.ROOT.glob("*.md"), *assets.ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_reference_is_what_the_declarations_give():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "Run `make reference`."
    page = (assets.ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if name.upper() not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for name in re.findall(r"`(\w+/[\w/.-]+\.(?:py|yml|sh|j2|html))`", text):
        if (assets.ROOT / name.partition("/")[0]).is_dir():
            assert (assets.ROOT / name).exists(), name


def test_the_readme_lists_every_page():
    readme = (assets.ROOT / "README.md").read_text()

    assert [page.name for page in PAGES if f"{page.name})" not in readme] == ["README.md"]
