"""Run one of fleet/host_*.py on the Marquee, and report its answer."""

import json
from pathlib import Path
from typing import Any

from fleet.access.redaction import Redactor
from host import facts as host_facts
from host import prune, survey
from host.guard import VOLUME_MARK
from plugin_utils.action import GenieAction, Result

PROGRAMS = {
    "facts": host_facts.__file__,
    "survey": survey.__file__,
    "prune": prune.__file__,
}


class ActionModule(GenieAction):
    def perform(self, args: dict[str, Any]) -> Result:
        request = {**args["request"], "dry": self._task.check_mode, "mark_format": VOLUME_MARK}
        result = self.run_python(Path(PROGRAMS[args["name"]]), request)
        if result.get("failed"):
            return result
        facts = json.loads(result["stdout"])
        # Here, before a container's lines are in any event.
        hidden = (
            json.loads(Path(args["secrets_file"]).read_text()) if args.get("secrets_file") else []
        )
        redactor = Redactor(*hidden)
        for container in facts.get("survey", {}).get("containers", []):
            container["log_tail"] = redactor.clean(container.get("log_tail", ""))
        return {"facts": facts, "changed": bool(facts.get("removed"))}
