import os
import subprocess
import sys
from pathlib import Path

import pytest

from fleet import assets
from fleet.errors import FleetError
from geniectl.up import interpreter
from jobs.ansible import playbooks
from lab.cache import conda_programs
from lab.shell import run

UV = Path(sys.executable).with_name("uv")


def test_on_macos_it_begins_again_with_what_a_fork_needs(monkeypatch, tmp_path):
    """No Mac is here, so this checks what its documents ask for, in a process that poses as one."""
    posing = "import sys, geniectl.main as g; sys.platform = 'darwin'; g.main()"
    (tmp_path / "docker").write_text("#!/bin/sh\nenv; exit 1\n")
    (tmp_path / "docker").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}", "GENIE_HOME": str(tmp_path)}

    command = [sys.executable, "-c", posing, "build-image", "gemini"]
    seen = subprocess.run(command, env=environment, capture_output=True, text=True).stdout.split()

    assert {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY=YES", "PGGSSENCMODE=disable"} <= set(seen)
    monkeypatch.setenv("OBJC_DISABLE_INITIALIZE_FORK_SAFETY", "YES")
    assert playbooks.shared_environment(tmp_path)["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] == "YES"


def test_a_python_that_runs_no_playbook_is_refused_with_the_readmes_install_line(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))

    with pytest.raises(FleetError, match=r"--python 3\.13"):
        interpreter.prepare()
    assert "uv tool install --python 3.13 ." in (assets.ROOT / "README.md").read_text()


@pytest.mark.long
def test_pip_refuses_python_315_and_314_runs_a_playbook(tmp_path):
    too_new = [conda_programs("python", "=3.15") / "python", "-m", "pip", "install"]
    done = subprocess.run([*too_new, "--dry-run", "--no-deps", assets.ROOT], capture_output=True)
    assert b"requires a different Python" in done.stderr

    run(UV, "venv", "--python", conda_programs("python", "=3.14.*=*_cp314") / "python", tmp_path)
    pinned = ("--constraint", assets.ROOT / "requirements.txt")
    run(UV, "pip", "install", "--python", tmp_path, *pinned, assets.ROOT)
    (tmp_path / "hosts").write_text("[marquees]\nhere ansible_connection=local\n")
    check = (tmp_path / "bin/geniectl", "playbook", "check", "-i", tmp_path / "hosts")
    clean = {"PATH": os.defpath, "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    assert "OUTCOME ok" in run(*check, env=clean | {"DOCKER_HOST": f"unix://{tmp_path}/none"})
