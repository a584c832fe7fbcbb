"""A further machine for workers: its own network, processes and folders, and no panel."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil

from lab.control_plane import ControlPlane
from lab.lab import Lab
from lab.shell import background, free_port, run, wait_for


@contextlib.contextmanager
def worker_machine(lab: Lab, plane: ControlPlane, number: int) -> Iterator[Path]:
    """Yields its log. It reaches Postgres and Redis over TCP, and each Marquee by a link."""
    address, home = f"10.231.{lab.folder.name}.{200 + number}", lab.folder / f"workers-{number}"
    home.mkdir()
    ports = {"postgres/.s.PGSQL.5432": free_port(), "redis/socket": free_port()}
    postgres, redis = (f"{lab.gateway}:{port}" for port in ports.values())
    environment = plane.environment | {
        "DATABASE_URL": f"postgresql://genie@{postgres}/postgres",
        "REDIS_URL": f"redis://{redis}",
        "GENIE_KEYS": ",".join((plane.home / "keys").read_text().split()),
        **dict.fromkeys(("GENIE_HOME", "TMPDIR"), str(home)),
    }
    with contextlib.ExitStack() as stack:
        for socket, port in ports.items():
            listen = f"TCP-LISTEN:{port},bind={lab.gateway},fork,reuseaddr,nodelay"
            stack.enter_context(background("socat", listen, f"UNIX:{plane.home / socket}"))
        log = stack.enter_context((home / "log").open("w"))
        machine = stack.enter_context(
            background(
                *("unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c"),
                f'read -r _; exec "{plane.geniectl}" up --workers-only',
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        )
        stack.callback(machine.kill)  # unshare ignores SIGTERM
        init = wait_for(psutil.Process(machine.pid).children, "the machine")[0].pid
        peers = {lab.gateway: None, **{m.address: m.init_pid for m in lab.marquees.values()}}
        for index, (peer, peer_pid) in enumerate(peers.items()):
            _link(f"gw{lab.folder.name}-{number}-{index}", (init, address), (peer_pid, peer))
        assert machine.stdin
        machine.stdin.close()
        wait_for(lambda: "Workers: up" in (home / "log").read_text(), "its workers")
        yield home / "log"


def _link(name: str, one: tuple[int | None, str], other: tuple[int | None, str]) -> None:
    run("ip", "link", "add", f"{name}a", "type", "veth", "peer", "name", f"{name}b")
    for device, (pid, address), (_, peer) in ((f"{name}a", one, other), (f"{name}b", other, one)):
        inside = ("nsenter", f"--target={pid}", "--net") if pid else ()
        if pid:
            run("ip", "link", "set", device, "netns", str(pid))
        run(*inside, "ip", "address", "add", address, "peer", peer, "dev", device)
        run(*inside, "ip", "link", "set", device, "up")
