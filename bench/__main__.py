"""usage: python -m bench [PART...]. Prints a table, then the medians as one line of JSON."""

import json
import sys
from statistics import median

from bench import first_run, recovery, scale, starts, tasks
from bench.rig import Samples, rig
from lab.shell import progress

PARTS = {
    "single": starts.single,
    "burst": starts.burst,
    "dead": recovery.beside_a_dead_marquee,
    "init": first_run.init,
    "idle": scale.idle_memory,
    "recovery": recovery.recover,
    "tasks": tasks.follow,
    "thousand": scale.thousand,
}
AT_MOST = {
    **{"start_vs_floor": 2.5, "floor_vs_bare": 2.5, "start_200_vs_20_skills": 1.3},
    **{"burst_vs_floor": 3, "heal_vs_sweep": 2, "sweep_1000_vs_interval": 0.6},
    **{"page_1000_vs_100": 2, "idle_mb": 250, "stream_seconds": 1},
    "prepared_vs_start": 1.1,
}
AT_LEAST = {"stock_playbook_vs_start": 6}


def verdict(name: str, value: float) -> str:
    if name in AT_MOST:
        return f"at most {AT_MOST[name]}: {'met' if value <= AT_MOST[name] else 'MISSED'}"
    if name in AT_LEAST:
        return f"at least {AT_LEAST[name]}: {'met' if value >= AT_LEAST[name] else 'MISSED'}"
    return ""


if set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"The parts are: {' '.join(PARTS)}")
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
