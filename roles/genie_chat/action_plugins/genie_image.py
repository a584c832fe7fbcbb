"""Pull a Genie's own image if the Marquee lacks it, or add the Agent's packages."""

from typing import Any

from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_image
short_description: Pull a Genie's own image, or add system packages to its image
description:
  - A missing runtime image is refused, since the marquee role provides those.
options:
  state:
    description:
      - C(present) means that the Marquee has the image.
      - C(packaged) builds one from it that has the Agent's packages. A newer run ends that build.
    type: str
    default: present
    choices: [present, packaged]
  logins:
    description:
      - C(genie) sends the Genie's registry logins along, and pulls only an image that is missing.
      - C(staged) pulls with those that genie_docker_auth staged. A newer run ends that pull.
    type: str
    default: genie
    choices: [genie, staged]
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        if args["state"] == "packaged":
            self.report("Installing the system packages", always=True)
            return self.run_script("image/packages.sh", Access.PULL)
        if args["logins"] == "staged":
            return self.run_script("image/pull.sh", Access.PULL)
        if self.run_script("image/look.sh", Access.LOOK)["facts"]["has_image"]:
            return {"changed": False}
        if not self.check_mode:
            self.marquee.pull(self.attempt.image, self.read_genie().registries)
        return {"changed": True}
