"""Ten thousand chats and a hundred thousand tasks: the sweep, the overview and the inbox."""

import contextlib
import json
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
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
from fleet.store.db import Db, transaction
from fleet.store.marquees import Marquee
from fleet.tls import certificates
from jobs.actions import agents
from jobs.actions.edits import Edit
from lab.control_plane import ControlPlane
from lab.shell import LabError, background

MARQUEES, HANGING_MARQUEES, HANGING_SHARE = 50, 2, 0.05
TASKS_OF_EACH = 10
DEPLOYED = Outcome(result="ok", facts={"compose": "", "image_id": "", "digests": []})
# Of every ten, one has failed and one was interrupted. Each has a reply.
TASKS = """
WITH made AS (
    INSERT INTO tasks (agent_id, chat_id, kind, title, author, turn, changed_at, state)
    SELECT agent_id, id, 'task', 'Mend the date filter', 'bench', 1,
           now() - random() * interval '80 days',
           CASE row_number() OVER () %% 10
               WHEN 0 THEN 'failed' WHEN 1 THEN 'interrupted' ELSE 'done' END
    FROM chats, generate_series(1, %s) RETURNING id)
INSERT INTO task_results (task_id, reply) SELECT id, repeat('Done. ', 100) FROM made"""


def idle_memory(rig: Rig) -> Samples:
    """After the other benchmarks, so that every part has done its work at least once."""
    _load(rig.plane, "/")
    top, samples = psutil.Process(rig.plane.process.pid), []
    for _ in range(ROUNDS):
        time.sleep(2)
        total = 0
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss if "python" in process.exe() else 0
        samples.append(total / MB)
    return {"idle_mb": samples}


def ten_thousand(rig: Rig) -> Samples:
    """Two more control planes, whose Marquees are TLS ports on loopback."""
    with (
        _fleet(rig.lab.folder / "small", chats_on_each=2, tasks_of_each=1) as small,
        _fleet(rig.lab.folder / "large", 200, TASKS_OF_EACH) as large,
    ):
        loads: Samples = defaultdict(list)
        for _ in range(ROUNDS):
            for page, path in (("page", "/"), ("inbox", "/tasks")):
                for size, plane in (("small", small), ("large", large)):
                    quiet()
                    loads[f"{size} {page}"].append(_load(plane, path))
        with using(large):
            sweeps = [_next_sweep() for _ in range(ROUNDS)]
            with transaction() as db:
                if {status for _, status, _ in chats.counts(db)} != {"running"}:
                    raise LabError("A sweep changed the status of a chat that only hung.")
    return {
        "sweep_10000_seconds": sweeps,
        "sweep_10000_vs_interval": [each / settings().sweep_seconds for each in sweeps],
        "page_10000_seconds": loads["large page"],
        "page_10000_vs_100": ratios(loads["large page"], loads["small page"]),
        "inbox_100000_seconds": loads["large inbox"],
        "inbox_100000_vs_100": ratios(loads["large inbox"], loads["small inbox"]),
    }


@contextlib.contextmanager
def _fleet(home: Path, chats_on_each: int, tasks_of_each: int) -> Iterator[ControlPlane]:
    with ControlPlane(home, {}) as plane, contextlib.ExitStack() as stack:
        with using(plane):
            with transaction() as db:
                ca = installation.get(db).ca
            pairs = [certificates.wildcard(ca, f"mq{n}.test") for n in range(MARQUEES)]
            ports = stack.enter_context(_endpoints(home, pairs, chats_on_each))
            # In one transaction, so that no worker ever finds something to deploy.
            with transaction() as db:
                for number, (pair, port) in enumerate(zip(pairs, ports, strict=True)):
                    _fill(db, _marquee(db, number, pair, port), chats_on_each)
                db.execute(TASKS, [tasks_of_each])
                db.execute("ANALYZE")  # as Postgres would have by the time a fleet is that large
        yield plane


def _marquee(db: Db, number: int, pair: certificates.Pair, port: int) -> Marquee:
    """Nothing listens on its SSH port."""
    config = MarqueeConfig(
        **{"name": f"mq{number}", "root_domain": f"mq{number}.test", "https_port": port},
        **{"address": f"127.0.1.{number + 1}", "ssh_port": port, "ssh_user": "nobody"},
        **{"ssh_key": ssh.new_key(), "probe_address": "127.0.0.1"},
    )
    marquee = marquees.create(db, config, pair)
    marquees.finish_setup(db, marquee, "ready", "")
    return marquee


def _fill(db: Db, marquee: Marquee, count: int) -> None:
    for slot in range(count):
        fields = {"name": f"{marquee.name}-{slot}", "provider": "claude-code", "api_key": "k"}
        agent = agents.create(db, USER, Edit(fields | {"prompt": "x" * 2000}))
        transitions.mark_running(
            db, chats.find_or_create(db, USER, agent.id, marquee.id), DEPLOYED, ""
        )


@contextlib.contextmanager
def _endpoints(home: Path, pairs: list[certificates.Pair], names: int) -> Iterator[list[int]]:
    listed, choose = [], random.Random(0)
    for n, pair in enumerate(pairs):
        (pem := home / f"{n}.pem").write_text(pair.certificate + pair.key)
        hanging = choose.sample(slots.NAMES[:names], round(names * HANGING_SHARE))
        listed.append({"pem": str(pem), "hanging": hanging, "hangs": n < HANGING_MARQUEES})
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


def _load(plane: ControlPlane, path: str) -> float:
    """The median of twenty loads."""
    with requests.Session() as session:
        session.trust_env = False
        [token] = re.findall(r'csrf_token" value="(.+?)"', session.get(f"{plane.url}/login").text)
        login = {"name": "admin", "password": plane.password, "csrf_token": token}
        session.post(f"{plane.url}/login", login).raise_for_status()
        replies = [session.get(plane.url + path, allow_redirects=False) for _ in range(20)]
    if {reply.status_code for reply in replies} != {200}:
        raise LabError(f"{path} did not load.")
    return median(reply.elapsed.total_seconds() for reply in replies)
