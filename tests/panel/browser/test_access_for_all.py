"""Every page, with long names: axe-core, the keyboard, and a phone's width."""

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.browsing import go_stale, press, unfold
from tests.support.furnished import PAGES, furnish
from tests.support.marks import long

TAIL = "_with_a_name_that_goes_on_and_on_and_has_nowhere_to_break_at_all"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
STICKING_OUT = """() => [...document.querySelectorAll("main *, header *")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1)
    .map((each) => each.outerHTML.slice(0, 100))"""
BROKEN_WORDS = """() => [...document.querySelectorAll(".address span")]
    .filter((word) => word.innerText.length < 20 && word.checkVisibility())
    .filter((word) => word.offsetHeight > 1.5 * parseFloat(getComputedStyle(word).lineHeight))
    .map((word) => word.innerText)"""
NOTE_THE_CONTROLS = """() => {
    const controls = "a[href], button:enabled, input:enabled, select:enabled, textarea, summary";
    const shown = [...document.querySelectorAll(controls)].filter((each) => each.checkVisibility());
    window.unreached = new Set(shown);
    document.addEventListener("focusin", ({target}) => {
        if (getComputedStyle(target).outlineStyle !== "none") unreached.delete(target);
    });
    document.activeElement.blur();
    return unreached.size + document.querySelectorAll("[tabindex='0']").length;
}"""


def serious(page):
    options = {
        "resultTypes": ["violations"],
        "runOnly": ["wcag2a", "wcag2aa", "wcag21aa", "wcag22aa"],
    }
    return [
        (each["id"], each["nodes"][0]["html"][:200], each["nodes"][0]["failureSummary"])
        for each in Axe().run(page, options=options).response["violations"]
        if each["impact"] in ("serious", "critical")
    ]


def unreached_by_tab(page):
    """List the controls that Tab does not get to, or that do not show when they have the focus."""
    for _ in range(page.evaluate(NOTE_THE_CONTROLS) + 2):
        page.keyboard.press("Tab")
    return page.evaluate("[...unreached].map((each) => each.outerHTML)")


def faults(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    misfits = [*page.evaluate(STICKING_OUT), *page.evaluate(BROKEN_WORDS)]
    return [*serious(page), *misfits, *unreached_by_tab(page)]


@pytest.mark.parametrize(
    ("theme", "size", "genies"),
    [
        ("dark", PHONE, 4),
        long("light", DESKTOP, 50),
        long("dark", DESKTOP, 50),
        long("light", PHONE, 50),
    ],
)
def test_axe_finds_nothing_serious_everything_fits_and_tab_reaches_it(
    site, tab, theme, size, genies
):
    page = go_stale(tab("/"))
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=theme)
    found = {"first steps": faults(page)}
    world = furnish(TAIL, genies)

    for path in PAGES:
        page.goto(address := site + path.format(**world.paths), referer=address)
        unfold(go_stale(page))
        if path == "/agents/new":
            page.get_by_label("Name").fill(f"reviewer{TAIL}")
            press(page, "Add the Agent")
        found[path] = faults(page)

    assert {path: each for path, each in found.items() if each} == {}
