import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from lab.control_plane import ControlPlane
from lab.lab import Lab
from lab.shell import wait_for
from tests.support.by_hand import Operator
from tests.support.configuring import configured
from tests.support.fleet import QUICK_TIMERS, Fleet
from tests.support.records import sql
from tests.support.servers import web_server

expect.set_options(timeout=60_000)

STAY_OFFLINE = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--no-proxy-server"),
)


@pytest.fixture(scope="session")
def whole_fleet(request):
    long = any(
        item.get_closest_marker("long") and item.path.stem in ("test_providers", "test_oauth")
        for item in request.session.items
    )
    with Lab(every_provider=long) as lab:
        plane = ControlPlane(lab.folder / "home", QUICK_TIMERS | lab.model.settings)
        (lab.folder / "tmp").mkdir()
        plane.environment["TMPDIR"] = str(lab.folder / "tmp")
        lab.enter_context(plane).add_marquees(lab)
        fleet = Fleet(lab, plane)
        for host in fleet.hosts.values():
            host.light_image()
        with configured(home=plane.home):
            sql("CREATE TABLE pristine_marquees AS TABLE marquees")
        yield fleet


@pytest.fixture
def fleet(whole_fleet, configure):
    """Actions that a test calls in this process are carried out by the lab's real workers."""
    configure(home=whole_fleet.plane.home, **QUICK_TIMERS, **whole_fleet.model.settings)
    yield whole_fleet
    configure(home=whole_fleet.plane.home)
    whole_fleet.reset()
    wait_for(whole_fleet.is_idle, "the jobs to end")
    sql("DELETE FROM marquees; INSERT INTO marquees TABLE pristine_marquees")


@pytest.fixture
def operator(fleet, tmp_path):
    return Operator(fleet, tmp_path)


@pytest.fixture
def web():
    with web_server() as server:
        yield server


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "Chromium is not installed"
        yield playwright.chromium.launch(executable_path=chromium, args=STAY_OFFLINE)


@pytest.fixture
def page(browser, fleet):
    return fleet.log_in(browser.new_context(ignore_https_errors=True).new_page())
