"""A thousand chats: the sweep, and the overview page."""

import contextlib
import json
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil
import requests

from bench.rig import ROUNDS, USER, Rig, Samples, quiet, ratios, using
from fleet import assets
from fleet.deploy.outcome import Outcome
from fleet.genies import slots
from fleet.marquees import ssh
from fleet.marquees.config import MarqueeConfig
from fleet.settings import MB, settings
from fleet.store import chats, duties, installation, marquees, transitions
from fleet.store.db import transaction
from fleet.tls import certificates
from jobs.actions import agents
from jobs.actions.edits import Edit
from lab.control_plane import ControlPlane
from lab.shell import LabError, background

CHATS_ON_EACH, HANGING_SHARE = 20, 0.3
DEPLOYED = Outcome(result="ok", facts={"compose": "", "image_id": "", "digests": []})


def idle_memory(rig: Rig) -> Samples:
    """After the other benchmarks, so that every part has done its work at least once."""
    _overview(rig.plane)
    top, samples = psutil.Process(rig.plane.process.pid), []
    for _ in range(ROUNDS):
        time.sleep(2)
        total = 0
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss if "python" in process.exe() else 0
        samples.append(total / MB)
    return {"idle_mb": samples}


def thousand(rig: Rig) -> Samples:
    """Two more control planes, whose Marquees are TLS ports on loopback."""
    with (
        _fleet(rig.lab.folder / "small", 5) as small,
        _fleet(rig.lab.folder / "large", 50) as large,
    ):
        pages: list[list[float]] = [[], []]
        for _ in range(ROUNDS):
            for plane, taken in zip((small, large), pages, strict=True):
                quiet()
                taken.append(_overview(plane))
        with using(large):
            sweeps = [_next_sweep() for _ in range(ROUNDS)]
            with transaction() as db:
                if {status for _, status, _ in chats.counts(db)} != {"running"}:
                    raise LabError("A sweep changed the status of a chat that only hung.")
    return {
        "sweep_1000_seconds": sweeps,
        "sweep_1000_vs_interval": [each / settings().sweep_seconds for each in sweeps],
        "page_1000_seconds": pages[1],
        "page_1000_vs_100": ratios(pages[1], pages[0]),
    }


@contextlib.contextmanager
def _fleet(home: Path, size: int) -> Iterator[ControlPlane]:
    with ControlPlane(home, {}) as plane, contextlib.ExitStack() as stack:
        with using(plane):
            with transaction() as db:
                ca = installation.get(db).ca
            pairs = [certificates.wildcard(ca, f"mq{n}.test") for n in range(size)]
            ports = stack.enter_context(_endpoints(home, pairs))
            # In one transaction, so that no worker ever finds something to deploy.
            with transaction() as db:
                key = ssh.new_key()
                for n, (pair, port) in enumerate(zip(pairs, ports, strict=True)):
                    # Nothing listens on its SSH port.
                    config = MarqueeConfig(
                        **{"name": f"mq{n}", "root_domain": f"mq{n}.test", "https_port": port},
                        **{"address": f"127.0.1.{n + 1}", "ssh_port": port, "ssh_user": "nobody"},
                        **{"ssh_key": key, "probe_address": "127.0.0.1"},
                    )
                    marquee = marquees.create(db, config, pair)
                    marquees.finish_setup(db, marquee, "ready", "")
                    for slot in range(CHATS_ON_EACH):
                        fields = {"name": f"{n}-{slot}", "provider": "claude-code", "api_key": "k"}
                        agent = agents.create(db, USER, Edit(fields | {"prompt": "x" * 2000}))
                        chat = chats.find_or_create(db, USER, agent.id, marquee.id)
                        transitions.mark_running(db, chat, DEPLOYED, "")
        yield plane


@contextlib.contextmanager
def _endpoints(home: Path, pairs: list[certificates.Pair]) -> Iterator[list[int]]:
    listed, choose = [], random.Random(0)
    for n, pair in enumerate(pairs):
        (pem := home / f"{n}.pem").write_text(pair.certificate + pair.key)
        hanging = choose.sample(slots.NAMES[:CHATS_ON_EACH], round(CHATS_ON_EACH * HANGING_SHARE))
        listed.append({"pem": str(pem), "hanging": hanging})
    (home / "endpoints.json").write_text(json.dumps(listed))
    command = (sys.executable, "-m", "bench.endpoints", home / "endpoints.json")
    with background(*command, cwd=assets.ROOT, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield json.loads(server.stdout.readline())


def _next_sweep() -> float:
    """By the times that the schedule's own sweep records."""

    def read() -> duties.Duty:
        with transaction() as db:
            return next(duty for duty in duties.every(db) if duty.name == "sweep")

    last = now = read()
    while now.finished_at == last.finished_at:
        time.sleep(0.1)
        now = read()
    assert now.finished_at and now.began_at
    return (now.finished_at - now.began_at).total_seconds()


def _overview(plane: ControlPlane) -> float:
    """The median of twenty loads."""
    with requests.Session() as session:
        session.trust_env = False
        [token] = re.findall(r'csrf_token" value="(.+?)"', session.get(f"{plane.url}/login").text)
        login = {"name": "admin", "password": plane.password, "csrf_token": token}
        session.post(f"{plane.url}/login", login).raise_for_status()
        replies = [session.get(plane.url, allow_redirects=False) for _ in range(20)]
    if {reply.status_code for reply in replies} != {200}:
        raise LabError("The overview did not load.")
    return median(reply.elapsed.total_seconds() for reply in replies)
