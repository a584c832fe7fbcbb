"""Remove one installation's long-stopped containers and replaced images."""

import json
from typing import Any

from host import prune
from plugin_utils.action import Action, Result

DOCUMENTATION = """
module: marquee_prune
short_description: Remove long-stopped containers and replaced images
description:
  - Runs host/prune.py on the Marquee. It never touches a volume.
options:
  installation:
    description: Only what this installation made is removed.
    type: str
    required: true
  seconds:
    description: How long a container must have been stopped.
    type: float
    required: true
"""


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> Result:
        reply = self.marquee.run_program(prune, args | {"dry": self.check_mode})
        found = json.loads(reply["stdout"])
        return {"changed": bool(found["removed"]), "facts": found}
