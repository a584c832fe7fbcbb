import pytest

from lab.control_plane import ControlPlane
from lab.lab import Lab
from tests.support.by_hand import Operator
from tests.support.configuring import configured
from tests.support.fleet import QUICK_TIMERS, Fleet
from tests.support.records import sql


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
def fleet(whole_fleet, configure, request):
    """Actions that a test calls in this process are carried out by the lab's real workers.

    Playguard does nothing until the test calls it. In long tests it runs on its timers.
    """
    configure(home=whole_fleet.plane.home, **QUICK_TIMERS, **whole_fleet.model.settings)
    configure(grace_seconds=0.001)
    whole_fleet.set_timers(running=False)
    whole_fleet.prepare(sharing="genie" in request.fixturenames)
    whole_fleet.set_timers(running=bool(request.node.get_closest_marker("long")))
    return whole_fleet


@pytest.fixture
def genie(fleet):
    """A running Genie with a note and an empty history. It serves the next test too, if it can."""
    return fleet.shared_genie()


@pytest.fixture
def operator(fleet, tmp_path):
    return Operator(fleet, tmp_path)


@pytest.fixture
def page(browser, fleet):
    return fleet.log_in(browser.new_context(ignore_https_errors=True).new_page())
