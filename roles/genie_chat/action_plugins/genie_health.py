"""Wait for the Genie's public address, then make sure that it asks for a password."""

from pathlib import Path
from typing import Any

from fleet.access.redaction import Redactor
from fleet.deploy import health_wait
from fleet.deploy.failures import Cause, StepError
from fleet.genies import connections  # noqa: F401 - so that the warm Ansible has it loaded
from fleet.genies.probes import Endpoint
from fleet.settings import settings
from fleet.support import texts
from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_health
short_description: Wait until a Genie answers at its address
description:
  - Polls /api/health from the controller, over verified TLS.
  - A container that answers its API without a password is removed.
options:
  address:
    description: Where to connect, if the Genie's name does not resolve on the controller.
    type: str
    default: ""
  ca_file:
    description: The authority of the Marquee's certificate, if it is not a public one.
    type: str
    default: ""
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        if self.check_mode:
            return {"skipped": True}
        ca = texts.read_text(Path(args["ca_file"]).expanduser()) if args["ca_file"] else ""
        endpoint = Endpoint(self.attempt.target.url, args["address"], ca)
        result = self._wait(endpoint)
        if not health_wait.answers_without_password(endpoint):
            if "notices" in result and self.attempt.needs_the_workspace:
                result["notices"] += health_wait.image_notices(endpoint, self.read_genie().password)
            return result
        self.run_script("health/shut-out.sh", Access.CHANGE)
        message = "The image answers its API without a password, so its container was removed."
        raise StepError(Cause.OPEN_API, f"{message} Build it FROM the runtime image.")

    def _wait(self, endpoint: Endpoint) -> Result:
        try:
            notices = health_wait.wait(
                endpoint,
                min(settings().health_budget, self.attempt.seconds_left),
                has_crashed=lambda: self.look("health/crashed.sh") == "yes",
                answers_inside=lambda: self.look("health/answers-inside.sh") == "yes",
            )
        except StepError as error:
            # Redacted here, before the lines are in any event or on any screen.
            lines = Redactor(*self.read_genie().secrets()).clean(self.look("health/last-lines.sh"))
            failure = {"failed": True, "cause": error.cause.value, "msg": str(error)}
            return failure | {"log_tail": lines}
        return {"changed": False, "notices": notices}
