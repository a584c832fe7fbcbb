import json

import pytest

from lab.control_plane import ControlPlane
from lab.shell import run
from tests.support.host import LIGHT
from tests.support.installing import git_url, install, wheel
from tests.support.records import API_KEY


@pytest.mark.long
@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_outside_the_checkout_and_starts_a_genie(fleet, operator, tmp_path, source):
    geniectl = install(tmp_path, source)

    plane = ControlPlane(fleet.lab.folder / source.__name__, {}, geniectl=geniectl)
    with plane, fleet.lending(fleet.mq2):
        plane.add_marquee(fleet.mq2.machine, fleet.lab.ssh_key)
        add = ("agent", "add", "outside", "--provider", "claude-code", "--image", LIGHT)
        plane.ctl(*add, "--api-key-stdin", stdin=API_KEY)
        [genie] = json.loads(plane.ctl("start", "outside", "--wait", "--json"))
        assert (genie["status"], genie["detail"]) == ("running", "")
        assert "Log in" in run("curl", "--fail", "--noproxy", "*", f"{plane.url}/login")

    if source is wheel:
        operator.succeed("deploy", geniectl=geniectl)
        assert operator.endpoint.status_code("/api/health") == 200
