"""`make bench`: a table, then the medians as one line of JSON."""

import json
import time
from statistics import median

from bench import recovery
from bench.rig import rig
from fleet.settings import settings
from lab.shell import progress

ROUNDS = 5

with rig() as bench:
    genies = [bench.start(f"genie-{number}") for number in range(ROUNDS)]
    with progress("Waiting out the grace window"):
        time.sleep(settings().grace_seconds)
    with progress("Removing containers"):
        heals = [recovery.heal(bench, genie) for genie in genies]
    with progress("Killing workers"):
        takeovers = [recovery.takeover(bench, genie) for genie in genies]

samples = {
    "heal_seconds": heals,
    "heal_vs_sweep": [seconds / settings().sweep_seconds for seconds in heals],
    "takeover_seconds": takeovers,
}
print(f"{'':20}{'median':>8}{'least':>8}{'most':>8}")
for name, values in samples.items():
    print(f"{name:20}{median(values):8.2f}{min(values):8.2f}{max(values):8.2f}")
print(json.dumps({name: round(median(values), 2) for name, values in samples.items()}))
