"""What a task and the gateway add to the CLI's and the model's own time."""

import json
import shlex
import time
from collections.abc import Callable
from statistics import median

from bench.rig import ROUNDS, Rig, Samples, quiet, ratios, settle
from fleet.store.overview import Genie
from lab.services.model import PREFIX, SLOWLY
from lab.shell import LabError

PROMPT = "Hello"
CALLS_AT_ONCE = 20


def overheads(rig: Rig) -> Samples:
    settle("running", genie := rig.add("talker"))
    sides: dict[str, Callable[[], float]] = {
        "task": lambda: _task(rig, genie),
        "cli": lambda: _headless(rig, genie),
        "gateway": lambda: _streams(rig, genie, '"$ANTHROPIC_BASE_URL"'),
        "direct": lambda: _streams(rig, genie, rig.lab.model.url),
    }
    for side in sides.values():  # a first turn also fills the CLI's caches
        side()
    taken: Samples = {name: [] for name in sides}
    for _ in range(ROUNDS):
        for name, side in sides.items():
            quiet()
            taken[name].append(side())
    rig.stop(genie)
    return {
        **{f"{name}_seconds": seconds for name, seconds in taken.items()},
        "task_vs_cli": ratios(taken["task"], taken["cli"]),
        "gateway_vs_direct": ratios(taken["gateway"], taken["direct"]),
    }


def _task(rig: Rig, genie: Genie) -> float:
    """From the request to the stored result."""
    began = time.monotonic()
    rig.finish(rig.hand_over(genie, PROMPT))
    return time.monotonic() - began


def _headless(rig: Rig, genie: Genie) -> float:
    """Timed inside the Genie, so that the way in does not count."""
    script = f"date +%s.%N; claude --print {PROMPT} </dev/null; date +%s.%N"
    began, *reply, ended = _inside(rig, genie, script).splitlines()
    if PREFIX not in "".join(reply):
        raise LabError(f"The CLI said: {reply}")
    return float(ended) - float(began)


def _streams(rig: Rig, genie: Genie, url: str) -> float:
    """The median of the calls' times, as curl gives them."""
    question = {"role": "user", "content": SLOWLY}
    body = {"model": "claude-sonnet-4-5", "max_tokens": 999, "stream": True, "messages": [question]}
    script = (
        "curl --silent --fail --parallel --parallel-immediate --write-out '%{time_total}\\n' "
        f'--header "x-api-key: $ANTHROPIC_API_KEY" --json {shlex.quote(json.dumps(body))}'
    )
    calls = f" --output /dev/null {url}/v1/messages" * CALLS_AT_ONCE
    return median(map(float, _inside(rig, genie, script + calls).split()))


def _inside(rig: Rig, genie: Genie, script: str) -> str:
    command = f"docker exec --interactive {genie.target.container} genie exec sh -e"
    return rig.lab.marquees[genie.marquee.name].sh(command, stdin=script)
