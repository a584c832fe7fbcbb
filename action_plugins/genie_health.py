"""Wait for the Genie's public address, then make sure that it asks for a password."""

from pathlib import Path
from typing import Any

from fleet.access.redaction import Redactor
from fleet.deploy import health_wait
from fleet.deploy.failures import Cause, StepError
from fleet.genies.probes import Endpoint
from fleet.settings import settings
from fleet.support import texts
from plugin_utils.action import GenieAction, Result


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        if self._task.check_mode:
            return {"skipped": True}
        ca = texts.read_text(Path(args["ca_file"]).expanduser()) if args["ca_file"] else ""
        endpoint = Endpoint(self.target.url, args["address"], ca)
        budget = min(settings().health_budget, self.seconds_left)
        try:
            notices = health_wait.wait(
                endpoint,
                budget,
                has_crashed=lambda: self._look(args["state"]) == "crashed",
                answers_inside=lambda: self._look(args["answers"]) == "yes",
            )
            result: Result = {"notices": notices}
        except StepError as error:
            # Here, before the lines are in any event or on any screen.
            redactor = Redactor(*self.read_genie(args["file"]).secrets())
            log_tail = redactor.clean(self._look(args["logs"]))
            result = {"failed": True, "cause": error.cause.value, "msg": str(error)}
            result["log_tail"] = log_tail
        if not health_wait.answers_without_password(endpoint):
            return result
        removal = self.on_host(args["unroute"], "change")
        if removal.get("failed"):
            return removal
        message = "The image answers its API without a password, so its container was removed."
        raise StepError(Cause.OPEN_API, f"{message} Build it FROM the runtime image.")

    def _look(self, script: str) -> str:
        return str(self.on_host(script, "look").get("stdout", ""))
