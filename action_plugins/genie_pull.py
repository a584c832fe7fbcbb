"""Pull the Genie's own image, with the registry logins of its Genie file."""

from typing import Any

from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        genie = self.read_genie(args["file"])
        if not self._task.check_mode:
            self.pull(genie.image_name, genie.registries)
        return {"changed": True}
