"""Bring a Genie's Compose project to a state."""

import json
from typing import Any
from urllib.parse import quote

from fleet.errors import FleetError
from fleet.gateway import grant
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
      - C(started) gives the gateway the keys, creates the volumes and runs the container.
      - C(stopped) removes the container, the network, the staged files and those keys.
      - C(absent) also DELETES the volumes. The gate must have passed a purge or a reap.
    type: str
    required: true
    choices: [claimed, started, stopped, absent]
  recreate:
    description: For C(started), replace a container that already runs from the same files.
    type: bool
    default: false
  asleep_link:
    description: For C(stopped), leave a page at the Genie's address that leads to this URL.
    type: str
    default: ""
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
        if state == "started":
            return self._start(args)
        # It goes into a route, which is YAML and a Go template.
        args["asleep_link"] = quote(args["asleep_link"], safe=":/%[]")
        result = self.run_script(f"project/{state}.sh", ACCESS[state], **args)
        if state == "claimed":
            host = result["facts"]["host"]
            host["subnet"] = slots.subnet(host["subnet_range"], self.attempt.target.slot)
            result["ansible_facts"] = {"genie_gateway": result["facts"]["gateway"]}
        return result

    def _start(self, args: dict[str, Any]) -> Result:
        genie, found = self.read_genie(), self.found_for_the_gateway
        given = self.grant_of(genie)
        text = json.dumps(given) if given else ""
        result = self.run_script("project/started.sh", ACCESS["started"], text, **args)
        result["facts"]["at_gateway"] = grant.parts(given)
        labels = result["facts"].pop("labels", None) or {}
        if given and not self.check_mode and labels.get("genie-fleet.gateway") != "1":
            result["notices"] = [
                f"It cannot use its keys. {grant.OBSTACLES[grant.Found.OLD_IMAGE]}"
            ]
        elif not given and grant.routes(genie) and not self.attempt.by_job:  # a panel has a page
            result["notices"] = [f"{grant.KEYS_ARE_INSIDE} {grant.OBSTACLES[found]}"]
        return result
