"""`geniectl init`, from a bare server and no control plane to a Genie that answers."""

import subprocess
import time
from collections import defaultdict

from bench.rig import ROUNDS, Rig, Samples, quiet
from lab.control_plane import ControlPlane, init_options
from lab.services import apt
from lab.shell import LabError

# Each part lasts from the first line with these words to the next part's.
PARTS = {
    "control_plane": "==> Starting the control plane",
    "docker": "==> Setting up",
    "images": "Sending ",
    "start": "==> Starting assistant",
}


def init(rig: Rig) -> Samples:
    samples: Samples = defaultdict(list)
    for number in range(ROUNDS):
        plane = ControlPlane(rig.lab.folder / f"init-{number}", {"model_url": rig.lab.model.url})
        plane.home.mkdir(mode=0o711)
        plane.offer_images(rig.lab.archives)
        with rig.lab.one_more("bare", "systemd") as server, apt.mirror_for(server):
            quiet()
            try:
                began = _follow(plane, init_options(server, rig.lab.ssh_key))
            finally:
                plane.stop_the_one_in_the_background()
        moments = list(began.values())
        samples["init_seconds"].append(moments[-1] - moments[0])
        for part, first, last in zip(began, moments, moments[1:], strict=False):
            samples[f"init_{part}_seconds"].append(last - first)
    return samples


def _follow(plane: ControlPlane, options: list[str]) -> dict[str, float]:
    """Run it, and return when each part began."""
    began, said = {"checks": time.monotonic()}, []
    with subprocess.Popen(
        [plane.geniectl, "init", *options],
        env=plane.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdin and process.stdout
        with process.stdin:
            process.stdin.write("made-up-key")
        for line in process.stdout:
            said.append(line)
            for part in (part for part, words in PARTS.items() if words in line):
                began.setdefault(part, time.monotonic())
    if process.returncode:
        raise LabError("".join(said))
    return began | {"end": time.monotonic()}
