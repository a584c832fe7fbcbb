"""Write the Compose file and fibe.yml into this attempt's folder on the controller."""

from typing import Any

from fleet.deploy import compose, runtime_config
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction

DOCUMENTATION = """
module: genie_render
short_description: Write a Genie's Compose file and fibe.yml on the controller
description:
  - It changes nothing on the Marquee. genie_stage sends the files.
  - A Compose file or an override that would weaken the Genie's isolation is refused.
options:
  compose:
    description: The text of the Compose file.
    type: str
    required: true
  overrides:
    description: Keys of a Compose service, which Compose merges into the Genie's.
    type: dict
    default: {}
"""


class ActionModule(GenieAction):
    uses_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        target, deploy = self.attempt.target, self.local_folder / "deploy"
        genie = self.read_genie()
        compose.check_isolation(args["compose"], target, bool(genie.allowed_hosts))
        config = runtime_config.render(genie, target, bool(self.grant_of(genie)))
        (deploy / "genie").mkdir(parents=True)
        (deploy / "compose.yml").write_text(args["compose"])
        if args["overrides"]:
            (deploy / "compose.override.yml").write_text(compose.override_file(args["overrides"]))
        (deploy / "genie/fibe.yml").write_text(config)
        return {"changed": False, "facts": {"compose": args["compose"], "url": target.url}}
