"""A Docker engine to build images with: the machine's own, or else a private one."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator

from filelock import FileLock

from lab.cache import cache_dir
from lab.shell import succeeds, wait_for


@contextlib.contextmanager
def builder() -> Iterator[dict[str, str]]:
    """Yields the environment in which `docker` reaches that engine."""
    # Never beside a running engine: --bridge=none would delete its docker0.
    if succeeds("docker", "info"):
        yield dict(os.environ)
        return
    with (
        FileLock(cache_dir() / "builder.lock"),
        tempfile.TemporaryDirectory(prefix="genie-builder-") as state,
        (cache_dir() / "builder.log").open("w") as log,
    ):
        host = f"unix://{state}/docker.sock"
        environment = {**os.environ, "DOCKER_HOST": host, "DOCKER_BUILDKIT": "0"}
        engine = subprocess.Popen(
            [
                *("setpriv", "--pdeathsig=TERM", "unshare", "--mount", "dockerd", f"--host={host}"),
                *("--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"),
                f"--data-root={cache_dir()}/builder",
                *(f"--exec-root={state}/exec", f"--pidfile={state}/pid"),
            ],
            stdout=log,
            stderr=log,
        )
        try:
            wait_for(lambda: succeeds("docker", "info", env=environment), f"dockerd ({log.name})")
            yield environment
        finally:
            engine.terminate()
            engine.wait()
