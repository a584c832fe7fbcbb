"""Send the rendered files, the prompt, the skills and the mounted files in one rsync."""

from typing import Any

from fleet import staging
from jobs.plugin_base import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        deploy = self.local_folder / "deploy"
        failed = staging.gather(self.read_genie(args["file"]), deploy / "genie", args["recovery"])
        # Readable by the container's user, whatever its uid. ~/.genie-fleet keeps others out.
        folder = f"projects/{self.target.project}/deploys/{self.attempt['run']}"
        return self.rsync(deploy, folder, "Du=rwx,Dgo=rx,Fu=rwX,Fgo=rX") | {
            "not_downloaded": list(failed),
            "notices": [f"{why} The last good copy is used." for why in failed.values()],
        }
