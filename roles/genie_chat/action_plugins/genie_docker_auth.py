"""Send the registry credentials to a Docker config that only this project's pulls use."""

from typing import Any

from fleet.deploy import docker_config
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction

DOCUMENTATION = """
module: genie_docker_auth
short_description: Send a Genie's registry logins to the Marquee
description:
  - They go into the folder that genie_stage made. The SSH user's own Docker config is left alone.
options:
  index:
    description: The address of the host's default registry, as `docker info` gives it.
    type: str
    required: true
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        registries = self.read_genie().registries
        if registries and not self.check_mode:
            folder = self.local_folder / "docker"
            folder.mkdir(parents=True)
            (folder / "config.json").write_text(docker_config.render(registries, args["index"]))
            destination, seconds = f"{self.remote_folder}/docker", self.attempt.seconds_left
            self.marquee.send(folder, destination, seconds, private=True)
        return {"changed": bool(registries)}
