"""Write the Compose file and fibe.yml into this attempt's folder on the controller."""

from typing import Any

from fleet.deploy import render, runtime_config
from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    _requires_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        genie = self.read_genie(args["file"])
        host = render.HostFacts(**args["host"], root_docker=args["root_docker"])
        compose = render.compose(genie, self.target, host)
        deploy = self.local_folder / "deploy"
        (deploy / "genie").mkdir(parents=True)
        (deploy / "compose.yml").write_text(compose)
        (deploy / "genie/fibe.yml").write_text(runtime_config.render(genie, self.target))
        return {"facts": {"compose": compose, "url": self.target.url}}
