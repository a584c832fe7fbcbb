"""How soon a browser shows what the model says, and what waiting clients cost the panel."""

import contextlib
import json
import shutil
import time
from http.client import HTTPConnection
from statistics import median

from playwright.sync_api import Page, sync_playwright

from bench.rig import ROUNDS, Rig, Samples, ratios, settle
from fleet.store.overview import Genie
from lab.services.model import HOLD, PAUSE, PREFIX

CLIENTS = 200


def follow(rig: Rig) -> Samples:
    settle("running", genie := rig.add("worker", skills=0))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        page = browser.new_page(viewport={"width": 375, "height": 700})
        page.goto(f"{rig.plane.url}/login")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(rig.plane.password)
        page.get_by_role("button", name="Log in").click()
        streams = [_until_shown(rig, genie, page) for _ in range(ROUNDS)]
    token = rig.plane.ctl("token", "add", "bench")
    sides = [(_listing(rig, token), _crowded_listing(rig, token, genie)) for _ in range(ROUNDS)]
    rig.stop(genie)
    alone, crowded = map(list, zip(*sides, strict=True))
    return {"stream_seconds": streams, "list_beside_200_vs_alone": ratios(crowded, alone)}


def _until_shown(rig: Rig, genie: Genie, page: Page) -> float:
    """From the model sending more text in the middle of a reply, to the page showing it."""
    rig.lab.model.release.clear()
    task = rig.hand_over(genie, f"One {PAUSE} two")
    page.goto(f"{rig.plane.url}/tasks/{task.id}")
    shows = "(text) => document.querySelector('.said-text')?.innerText.includes(text)"
    page.wait_for_function(shows, arg=PREFIX, timeout=120_000)
    time.sleep(1)
    began = time.monotonic()
    rig.lab.model.release.set()
    page.wait_for_function(shows, arg=PAUSE)
    seconds = time.monotonic() - began
    page.get_by_label("Reply").wait_for()
    return seconds


def _crowded_listing(rig: Rig, token: str, genie: Genie) -> float:
    rig.lab.model.release.clear()
    task = rig.hand_over(genie, HOLD)
    time.sleep(8)  # until the CLI has started, and waits for the model
    with contextlib.closing(_get(rig, token, f"/api/tasks/{task.id}/version")) as client:
        path = f"/api/tasks/{task.id}/version?seen={json.load(client.getresponse())['version']}"
    with contextlib.ExitStack() as stack:
        for _ in range(CLIENTS):
            stack.callback(_get(rig, token, path).close)
        time.sleep(3)
        seconds = _listing(rig, token)
    rig.lab.model.release.set()
    time.sleep(3)
    return seconds


def _listing(rig: Rig, token: str) -> float:
    def once() -> float:
        began = time.monotonic()
        with contextlib.closing(_get(rig, token, "/api/tasks?count=5")) as client:
            client.getresponse().read()
        return time.monotonic() - began

    return median(once() for _ in range(50))


def _get(rig: Rig, token: str, path: str) -> HTTPConnection:
    client = HTTPConnection(rig.plane.url.removeprefix("http://"))
    client.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    return client
