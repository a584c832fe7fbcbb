"""Send the rendered files, the prompt, the skills and the mounted files in one rsync."""

from typing import Any

from fleet.deploy import staging
from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        deploy = self.local_folder / "deploy"
        failed = staging.gather(self.read_genie(args["file"]), deploy / "genie", args["recovery"])
        # Readable by the container's user, whatever its uid. ~/.genie-fleet keeps others out.
        folder = f"projects/{self.target.project}/deploys/{self.attempt['run']}"
        result = self.rsync(deploy, folder, "Du=rwx,Dgo=rx,Fu=rwX,Fgo=rX")
        if failed and not (result.get("failed") or self._task.check_mode):
            result |= self.on_host(args["use_last_copies"], "touch", list(failed))
        notices = [f"{why} The last good copy is used." for why in failed.values()]
        return result | {"notices": notices}
