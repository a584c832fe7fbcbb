"""usage: scripts/lab up | down | ctl ARGS... | ssh MARQUEE COMMAND"""

import os
import sys
from typing import Any

from lab import keeper
from lab.control_plane import GENIECTL
from lab.demo import demo
from lab.marquee import CLEAN_ENV, enter
from lab.shell import LabError


def main(arguments: list[str]) -> None:
    match arguments:
        case ["up"]:
            print(keeper.up()["summary"])
        case ["down"]:
            keeper.down()
        case ["ctl", *rest]:
            os.execve(GENIECTL, [GENIECTL, *rest], _state()["environment"])
        case ["ssh", name, *command] if name in _state()["marquees"]:
            shell = ["bash", "-c", " ".join(command)] if command else ["bash"]
            os.execvpe("nsenter", [*enter(_state()["marquees"][name]), *shell], CLEAN_ENV)
        case ["keep"]:
            keeper.keep()
        case ["demo"]:
            demo()
        case _:
            sys.exit(__doc__)


def _state() -> dict[str, Any]:
    if state := keeper.running():
        return state
    raise LabError("The lab is not up. Run `scripts/lab up`.")


try:
    main(sys.argv[1:])
except LabError as error:
    sys.exit(str(error))
