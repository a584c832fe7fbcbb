import json
import sys
from pathlib import Path

import pytest

from fleet import assets
from lab.control_plane import ControlPlane
from lab.shell import run
from tests.support.host import LIGHT
from tests.support.records import API_KEY

UV = Path(sys.executable).with_name("uv")


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, assets.ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    git = ("git", f"--git-dir={folder}/repository.git", f"--work-tree={assets.ROOT}")
    run("git", "init", "--bare", folder / "repository.git")
    run(*git, "add", "--all", cwd=assets.ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@lab.test", "commit", "-m", "All")
    return f"genie-fleet @ git+file://{folder}/repository.git"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_it_installs_outside_the_checkout_and_starts_a_genie(fleet, operator, tmp_path, source):
    environment = tmp_path / "installed"
    run(UV, "venv", "--python", sys.executable, environment)
    pinned = ("--constraint", assets.ROOT / "requirements.txt", "--compile-bytecode")
    run(UV, "pip", "install", "--python", environment, *pinned, source(tmp_path))
    geniectl = str(environment / "bin/geniectl")
    assert run(geniectl, "share", cwd="/").startswith(str(environment))

    with ControlPlane(fleet.lab.folder / source.__name__, {}, geniectl=geniectl) as plane:
        try:
            plane.add_marquee(fleet.mq2.machine, fleet.lab.ssh_key)
            add = ("agent", "add", "outside", "--provider", "claude-code", "--image", LIGHT)
            plane.ctl(*add, "--api-key-stdin", stdin=API_KEY)
            [genie] = json.loads(plane.ctl("start", "outside", "--wait", "--json"))
            assert (genie["status"], genie["detail"]) == ("running", "")
            assert "Log in" in run("curl", "--fail", "--noproxy", "*", f"{plane.url}/login")
        finally:
            fleet.ctl("marquee", "setup", "mq2", "--wait")  # its certificate is ours again

    if source is wheel:
        operator.succeed("deploy", geniectl=geniectl)
        assert operator.endpoint.status_code("/api/health") == 200
