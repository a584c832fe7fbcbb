"""Check or change an Agent's data volume."""

from typing import Any

from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_volume
short_description: Check or change an Agent's data volume
description:
  - Runs files/volume/STATE.sh on the Marquee, under the Agent's lock. It needs genie_gate first.
  - No state deletes a volume.
options:
  state:
    description:
      - C(identified) reports which volume it is, and refuses one that is missing or replaced.
      - C(vacant) refuses a host on which the Agent has data.
      - C(complete) marks a restored volume as fit to start from.
      - C(without_credentials) removes the providers' credential files. It follows a stop.
    type: str
    required: true
    choices: [identified, vacant, complete, without_credentials]
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        access = Access.CHANGE if args["state"] == "without_credentials" else Access.HOLD
        return self.run_script(f"volume/{args['state'].replace('_', '-')}.sh", access)
