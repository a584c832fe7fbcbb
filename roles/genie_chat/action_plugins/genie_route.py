"""Route a Genie's address to its container."""

from typing import Any

from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_route
short_description: Route a Genie's address to its container
description:
  - Runs files/route/present.sh on the Marquee. It needs a claimed project.
options:
  state:
    description: Traefik is on the Genie's network and has its route. A stop removes both.
    type: str
    default: present
    choices: [present]
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        return self.run_script(f"route/{args['state']}.sh", Access.TOUCH)
