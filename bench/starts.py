"""From the Start request to `running`, beside the other ways to get there."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from bench.floor import Floor, connections
from bench.rig import ROUNDS, Rig, Samples, quiet, ratios, settle
from fleet.settings import settings

BURST = 20


def single(rig: Rig) -> Samples:
    ours, many = rig.add("twenty"), rig.add("two hundred", skills=200)
    floor, bare = Floor(rig, ours, 200), Floor(rig, ours, 201, bare=True)
    # The lab has no mirror, so these are packages that the image has. It is built all the same.
    prepared = rig.add("prepared", packages="jq unzip", setup="sleep 1")
    settle("running", ours, many, prepared)
    rig.plane.ctl("exec", "prepared", "true")  # which waits for the script
    rig.stop(ours, many, prepared)
    sides: dict[str, tuple[Callable[[], float], Callable[[], None]]] = {
        "start": (lambda: rig.start(ours), lambda: rig.stop(ours)),
        "floor": (floor.by_script, floor.down),
        "bare": (bare.by_script, bare.down),
        "start_200": (lambda: rig.start(many), lambda: rig.stop(many)),
        "start_prepared": (lambda: rig.start(prepared), lambda: rig.stop(prepared)),
        "tuned": (floor.by_tuned_playbook, floor.down),
    }
    taken: Samples = defaultdict(list)
    with connections(rig):
        floor.by_tuned_playbook()  # its first start fills its volumes, as ours has
        floor.down()
        for _ in range(ROUNDS):
            for name, (side, undo) in sides.items():
                quiet()
                taken[name].append(side())
                undo()
    return {
        **{f"{name}_seconds": seconds for name, seconds in taken.items()},
        "start_vs_floor": ratios(taken["start"], taken["floor"]),
        "floor_vs_bare": ratios(taken["floor"], taken["bare"]),
        "tuned_playbook_vs_start": ratios(taken["tuned"], taken["start"]),
        "start_200_vs_20_skills": ratios(taken["start_200"], taken["start"]),
        "prepared_vs_start": ratios(taken["start_prepared"], taken["start"]),
    }


def wake(rig: Rig) -> Samples:
    """From a task for a sleeping Genie to `running`, beside a start of one like it."""
    sleeper, other = rig.add("sleeper", sleep_after_minutes="0.001"), rig.add("sleepless")
    settle("running", sleeper, other)
    rig.stop(other)
    wakes, plain = [], []
    for _ in range(ROUNDS):
        settle("stopped", sleeper)  # Playguard has put it to sleep
        quiet()
        plain.append(rig.start(other))
        rig.stop(other)
        quiet()
        began = time.monotonic()
        task = rig.hand_over(sleeper, "Hello")
        settle("running", sleeper)
        wakes.append(time.monotonic() - began)
        rig.finish(task)
    rig.stop(sleeper)
    return {"wake_seconds": wakes, "wake_vs_start": ratios(wakes, plain)}


def burst(rig: Rig) -> Samples:
    genies = [rig.add(f"burst {n}", f"mq{n % 2 + 1}") for n in range(BURST)]
    settle("running", *genies)
    rig.stop(*genies)
    floors = [Floor(rig, genie, 210 + n) for n, genie in enumerate(genies)]
    ours, theirs = [], []
    with connections(rig), ThreadPoolExecutor(settings().workers) as pool:
        for _ in range(ROUNDS):
            quiet()
            began = time.monotonic()
            list(pool.map(Floor.by_script, floors))
            theirs.append(time.monotonic() - began)
            list(pool.map(Floor.down, floors))
            quiet()
            ours.append(rig.start(*genies))
            rig.stop(*genies)
    return {
        "burst_seconds": ours,
        "burst_floor_seconds": theirs,
        "burst_vs_floor": ratios(ours, theirs),
    }
