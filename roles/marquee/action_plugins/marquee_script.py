"""Run one of the role's shell scripts."""

import json
from typing import Any

from host import guard
from plugin_utils import scripts
from plugin_utils.action import Action, Result

DOCUMENTATION = """
module: marquee_script
short_description: Run one of the marquee role's scripts
description:
  - For what no stock module does. The script can use host/lib/common.sh, routes.sh and edge.sh.
  - It calls C(changing) before each change, which is how the task knows, and where check mode ends.
options:
  name:
    description: Its name in the role's files.
    type: str
    required: true
  inputs:
    description: Its variables. They are visible in the host's process list, so none is a secret.
    type: dict
    default: {}
  reports:
    description: What it prints is JSON, for the outcome's facts.
    type: bool
    default: false
"""


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> Result:
        script = self.script("marquee", args["name"])
        command = scripts.marquee_command(script, args["inputs"], self.check_mode)
        stdout, stderr = self.marquee.run(command)
        facts = json.loads(stdout or "{}") if args["reports"] else {}
        return {"changed": guard.CHANGED in stderr, "stdout": stdout, "facts": facts}
