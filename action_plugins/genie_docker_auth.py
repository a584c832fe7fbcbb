"""Send the registry credentials to a Docker config that only this project's pulls use."""

from typing import Any

from fleet.deploy import render
from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        registries = self.read_genie(args["file"]).registries
        if not registries:
            return {"changed": False}
        folder = self.local_folder / "docker"
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(render.docker_config(registries, args["index"]))
        destination = f"projects/{self.target.project}/deploys/{self.attempt['run']}/docker"
        return self.rsync(folder, destination, "Du=rwx,Fu=rw,go=")
