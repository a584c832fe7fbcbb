"""Bring a Genie's Compose project to a state."""

from typing import Any

from fleet.errors import FleetError
from fleet.genies import slots
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_project
short_description: Claim, start, stop or delete a Genie's Compose project
description:
  - Runs files/project/STATE.sh on the Marquee, under the Agent's lock. It needs genie_gate first.
  - A project that belongs to someone else is never changed.
options:
  state:
    description:
      - C(claimed) takes the project's name and checks the host. Every deploy begins with it.
      - C(started) creates the volumes and runs the container from the staged files.
      - C(stopped) removes the container, the network and the staged files.
      - C(absent) also DELETES the volumes. The gate must have passed a purge or a reap.
    type: str
    required: true
    choices: [claimed, started, stopped, absent]
  recreate:
    description: For C(started), replace a container that already runs from the same files.
    type: bool
    default: false
  keep_volumes:
    description: For C(absent), spare the volumes, because another chat of the Agent uses them.
    type: bool
    default: false
  surveyed_mark:
    description: For C(absent) in a reap, the data volume that the survey saw. Any other is spared.
    type: str
    default: ""
"""

ACCESS = {
    "claimed": Access.CLAIM,
    "started": Access.CHANGE,
    "stopped": Access.ENTER,
    "absent": Access.ENTER,
}


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        state = args.pop("state")
        if state == "absent" and self.attempt.operation not in ("purge", "reap"):
            raise FleetError("Only a confirmed purge deletes data. Run the role's `purge` tasks.")
        result = self.run_script(f"project/{state}.sh", ACCESS[state], **args)
        if state == "claimed":
            host = result["facts"]["host"]
            host["subnet"] = slots.subnet(host["subnet_range"], self.attempt.target.slot)
        return result
