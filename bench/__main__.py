"""usage: python -m bench [PART...]. Prints a table, then the medians as one line of JSON."""

import json
import sys
from statistics import median

from bench import first_run, floor, recovery, scale, starts, tasks, turns
from bench.rig import Samples, rig
from lab.shell import progress

PARTS = {
    "single": starts.single,
    "wake": starts.wake,
    "burst": starts.burst,
    "dead": recovery.beside_a_dead_marquee,
    "init": first_run.init,
    "idle": scale.idle_memory,
    "recovery": recovery.recover,
    "tasks": tasks.follow,
    "turns": turns.overheads,
    "scale": scale.ten_thousand,
}
AT_MOST = {
    "start_vs_floor": 1.5,
    "floor_vs_bare": 1.6,
    "start_200_vs_20_skills": 1.3,
    "prepared_vs_start": 1.1,
    "burst_vs_floor": 1.8,
    "heal_vs_start": 1.5,
    "wake_vs_start": 1.2,
    "task_vs_cli": 1.5,
    "gateway_vs_direct": 1.05,
    "stream_seconds": 1,
    "sweep_10000_vs_interval": 1,
    "page_10000_vs_100": 2,
    "inbox_100000_vs_100": 2,
    "idle_mb": 200,
}
AT_LEAST = {"tuned_playbook_vs_start": 2.5}


def verdict(name: str, value: float) -> str:
    if name in AT_MOST:
        return f"at most {AT_MOST[name]}: {'met' if value <= AT_MOST[name] else 'MISSED'}"
    if name in AT_LEAST:
        return f"at least {AT_LEAST[name]}: {'met' if value >= AT_LEAST[name] else 'MISSED'}"
    return ""


if set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"The parts are: {' '.join(PARTS)}")
floor.collections()  # before the rig, whose environment does not say how to download
samples: Samples = {}
with rig() as bench:
    for part in sys.argv[1:] or PARTS:
        with progress(f"Measuring: {part}"):
            samples |= PARTS[part](bench)

print(f"{'':28}{'median':>8}{'least':>8}{'most':>8}  target")
for key, values in samples.items():
    figures = "".join(f"{each:8.2f}" for each in (median(values), min(values), max(values)))
    print(f"{key:28}{figures}  {verdict(key, median(values))}".rstrip())
print(json.dumps({key: round(median(values), 3) for key, values in samples.items()}))
