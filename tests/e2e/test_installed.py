import json
import sys
from pathlib import Path
from zipfile import ZipFile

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


def install(folder, source):
    """Return the installed geniectl."""
    environment = folder / "installed"
    run(UV, "venv", "--python", sys.executable, environment)
    pinned = ("--constraint", assets.ROOT / "requirements.txt")
    run(UV, "pip", "install", "--python", environment, *pinned, source(folder))
    geniectl = str(environment / "bin/geniectl")
    assert run(geniectl, "share", cwd="/").startswith(str(environment))
    return geniectl


def test_the_wheel_has_every_file_that_the_product_reads(tmp_path):
    packed = {name.removeprefix("fleet/share/") for name in ZipFile(wheel(tmp_path)).namelist()}
    left_out = (f":!{name}" for name in (".*", "*.md", "bench", "docs", "lab", "scripts", "tests"))
    tracked = set(run("git", "ls-files", *left_out, cwd=assets.ROOT).split())

    assert tracked - packed == {
        *("Makefile", "pyproject.toml", "requirements.txt"),
        "roles/marquee/filter_plugins",  # a link, which the wheel has as a folder
    }
    assert "roles/marquee/filter_plugins/edge.py" in packed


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
