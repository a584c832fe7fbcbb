"""Try a changed setup script before the running Genie is replaced."""

from typing import Any

from plugin_utils.action import Result
from plugin_utils.genie_action import GenieAction
from plugin_utils.scripts import Access

DOCUMENTATION = """
module: genie_setup
short_description: Run a Genie's changed setup script beside its running container
description:
  - It uses the files that genie_stage sent. A failure ends the deploy with the script's output.
  - It does nothing if the script is unchanged, or if the Genie does not run.
options:
  host_cpus:
    description: How many CPUs the Marquee has.
    type: float
    required: true
"""


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        if self.check_mode:
            return {"skipped": True}
        genie = self.read_genie()
        cpus = min(genie.cpus, args["host_cpus"])
        self.report("Trying the setup script, if it has changed", always=True)
        return self.run_script(
            "setup/try.sh",
            Access.PULL,
            cpu_limit=cpus,
            memory_mb=genie.memory_mb,
            processes=genie.processes,
        )
