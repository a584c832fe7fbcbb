"""Look at a Marquee and change nothing."""

import json
from pathlib import Path
from typing import Any

from fleet.access.redaction import Redactor
from host import facts, survey
from plugin_utils import scripts
from plugin_utils.action import Action, Result

DOCUMENTATION = """
module: marquee_info
short_description: Look at a Marquee and change nothing
description:
  - The answer is in C(facts.host) or C(facts.survey), and in the outcome file.
options:
  about:
    description:
      - C(host) is what the host has and lacks, from host/facts.py.
      - C(genies) is how Docker, Traefik and the Genies are, from host/survey.py.
    type: str
    required: true
    choices: [host, genies]
  https_port:
    description: The port that Traefik publishes.
    type: int
    required: true
  suspects:
    description: The chats to look at closely, as chat id and host name.
    type: dict
    default: {}
  secrets_file:
    description: A JSON list of what to redact from their log lines.
    type: str
    default: ""
"""


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> Result:
        request = scripts.look_request(args["https_port"], args["suspects"])
        program = facts if args["about"] == "host" else survey
        reply = self.marquee.run_program(program, request)
        found = json.loads(reply["stdout"])
        # Redacted here, before a container's lines are in any event.
        hidden = json.loads(Path(args["secrets_file"]).read_text()) if args["secrets_file"] else []
        redactor = Redactor(*hidden)
        for container in found.get("survey", {}).get("containers", []):
            container["log_tail"] = redactor.clean(container.get("log_tail", ""))
        return {"changed": False, "facts": found}
