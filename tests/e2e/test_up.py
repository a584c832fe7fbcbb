import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest
import requests

from lab.control_plane import GENIECTL
from lab.shell import LabError, wait_for
from tests.support.geniectl import OtherPlane
from tests.support.marks import long
from tests.support.records import sql

NOBODY = pwd.getpwnam("nobody")
# It may read everything, since the checkout and its Python may be in root's home.
AS_NOBODY = (
    *("setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o711)
        yield Path(name)


def get(url):
    with contextlib.suppress(requests.ConnectionError), requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=30)


@contextlib.contextmanager
def running(plane, *command):
    with subprocess.Popen(
        command, env=plane.environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if process.status() != "zombie" else []
    return found


@pytest.mark.parametrize("who", ["root", long("root in a private folder"), "an ordinary user"])
def test_up_makes_its_keys_serves_the_panel_and_ends_cleanly(who, folder):
    plane = OtherPlane(folder / "a home", {})
    prefix = AS_NOBODY if who == "an ordinary user" else ()
    if prefix:
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
        plane.environment["HOME"] = str(folder)
    elif "private" in who:
        folder.chmod(0o700)

    with running(plane, *prefix, GENIECTL, "up") as up:
        assert up.stdout.readline().startswith("Login: admin / ")
        assert up.stdout.readline() == f"Panel: {plane.url}\n"
        assert get(plane.url).headers["Server"] == "gunicorn"
        started = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(signal.SIGINT)
        assert up.wait() == 0

    assert alive(started) == []
    assert (plane.home / "keys").stat().st_mode & 0o777 == 0o600
    assert "database system is shut down" in (plane.home / "postgres/log").read_text()


def test_up_comes_back_with_its_data_after_being_killed_and_runs_only_once(folder):
    with OtherPlane(folder, {}) as plane:
        plane.ctl("agent", "add", "kept", "--provider", "claude-code")
        with pytest.raises(LabError, match="already running"):
            plane.ctl("up")
        old = psutil.Process(plane.process.pid).children(recursive=True)

        plane.process.kill()
        plane.process.wait()
        wait_for(lambda: get(plane.url) is None, "the panel to follow")
        plane.start()

        assert "kept" in plane.ctl("agent", "ls")
        assert "Login:" not in plane.log.read_text()
        wait_for(lambda: not alive(old), "the old processes to end")


@pytest.mark.long
def test_a_missing_key_is_named_and_nothing_is_overwritten(folder):
    with OtherPlane(folder, {}) as plane:
        key = (folder / "keys").read_text()
        plane.stop()
        (folder / "keys").unlink()

        with pytest.raises(LabError, match=r"that key is not in .*keys"):
            plane.start()

        assert not (folder / "keys").exists()
        (folder / "keys").write_text(key)
        plane.start()


def test_each_part_runs_alone_against_servers_that_are_named(servers, store, folder):
    plane = OtherPlane(folder, {"keys": (servers / "keys").read_text().strip()})
    plane.environment |= {
        "DATABASE_URL": f"postgresql://genie@/postgres?host={quote(str(servers))}/postgres",
        "REDIS_URL": f"unix://{servers}/redis/socket",
    }
    plane.ctl("migrate")

    with contextlib.ExitStack() as parts:
        for part in ("panel", "worker", "schedule"):
            parts.enter_context(running(plane, GENIECTL, part))
        assert wait_for(lambda: get(plane.url), "the panel").url.endswith("/login")
        wait_for(lambda: sql("SELECT FROM duties WHERE finished_at IS NOT NULL"), "a duty")

    assert list(folder.iterdir()) == []
