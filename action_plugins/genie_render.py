"""Write the Compose file and fibe.yml into this attempt's folder on the controller."""

from typing import Any

from fleet import render
from jobs.plugin_base import GenieAction, Result


class ActionModule(GenieAction):
    _requires_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        genie = self.read_genie(args["file"])
        compose = render.compose(genie, self.target, render.HostFacts(**args["host"]))
        deploy = self.local_folder / "deploy"
        (deploy / "genie").mkdir(parents=True)
        (deploy / "compose.yml").write_text(compose)
        (deploy / "genie/fibe.yml").write_text(render.fibe(genie, self.target))
        return {"facts": {"compose": compose, "url": self.target.url}}
