import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from fleet import assets
from lab.cache import cache_dir
from lab.control_plane import GENIECTL
from lab.lab import Lab
from lab.services.model import PREFIX
from lab.shell import run


@contextlib.contextmanager
def demo(*prefix, **environment):
    """Yields what `make demo` printed, and presses Ctrl-C afterwards."""
    with subprocess.Popen(
        [*prefix, "make", "demo"],
        cwd=assets.ROOT,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            said = ""
            while "Ctrl-C" not in said:
                line = process.stdout.readline()
                assert line, f"The demo ended:\n{said}"
                said += line
            keys = ("Panel", "Login", "Genie", "password", "CA")
            yield {key: re.search(rf"{key}: +(\S+)", said)[1] for key in keys}
        finally:
            os.killpg(process.pid, signal.SIGINT)
            process.stdout.read()


def ask(said, *prefix):
    return run(
        *(*prefix, "curl", "--silent", "--show-error", "--noproxy", "*", "--cacert", said["CA"]),
        *("--oauth2-bearer", said["password"], "--data", '{"text": "Hi"}'),
        f"{said['Genie']}/api/agent/send-message",
    )


@pytest.mark.long
def test_with_no_engine_the_demo_runs_a_genie_on_a_throwaway_marquee(tmp_path):
    with demo(DOCKER_HOST=f"unix://{tmp_path}/none") as said:
        assert f"{PREFIX} Hi" in ask(said)
        geniectl = {"GENIE_HOME": str(Path(said["CA"]).parent)}
        [task] = json.loads(run(GENIECTL, "task", "ls", "--state=done", "--json", env=geniectl))[
            -1:
        ]
        assert "+def farewell" in run(GENIECTL, "task", "diff", task["id"], env=geniectl)
        assert "The check passed" in run(GENIECTL, "task", "show", task["id"], env=geniectl)
        assert "/pull/1" in run(GENIECTL, "task", "pr", task["id"], "--wait", env=geniectl)

    assert not Path(said["CA"]).parent.exists()


@pytest.mark.long
def test_with_an_engine_the_demo_uses_it_and_keeps_the_data_for_next_time(tmp_path):
    """A lab Marquee plays the developer's machine: its network, its `docker`, one shared home."""
    with Lab({"own": "plain"}) as lab:
        machine = lab.marquees["own"]
        home = machine.folder / "docker/h"
        home.mkdir()
        machine.sh(f"mkdir -p {machine.folder}; ln -s /var/lib/docker {machine.folder}")
        enter = f"nsenter --target={machine.init_pid} --mount --pid"
        (tmp_path / "docker").write_text(
            f"""#!/bin/sh\nexec {enter} sh -c 'cd "$0" 2>&-; /usr/bin/docker "$@"' "$PWD" "$@"\n"""
        )
        (tmp_path / "docker").chmod(0o755)
        network = ("nsenter", f"--target={machine.init_pid}", "--net")
        environment = {
            "HOME": str(home),
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(cache_dir().parent),
        }
        volumes = []

        for _ in range(2):
            with demo(*network, **environment) as said:
                assert said["Genie"] == "https://aladdin.genies.localhost:8443"
                assert f"{PREFIX} Hi" in ask(said, *network)
            assert machine.sh("docker ps -aq") == ""
            volumes.append(machine.sh("docker volume ls -q").split())

    assert volumes[0] == volumes[1]
    assert len(volumes[0]) == 3
