"""Register the acme-dns account if its file does not exist, and check the CNAME."""

import json
from pathlib import Path
from typing import Any

from fleet.support import texts
from fleet.support.validation import plainly
from fleet.tls import acme_dns
from plugin_utils.action import Action, Result

DOCUMENTATION = """
module: marquee_acme_dns
short_description: Register with acme-dns, and check the CNAME
description:
  - It runs on the controller, and returns C(cname_is_there).
options:
  url:
    description: The acme-dns server.
    type: str
    required: true
  account_file:
    description: The account, as JSON. If the file does not exist, one is registered and saved.
    type: str
    required: true
  root_domain:
    description: The domain whose _acme-challenge record must lead to the account.
    type: str
    required: true
  resolver:
    description: Whom to ask for that record. Empty means the controller's own resolver.
    type: str
    default: ""
"""


class ActionModule(Action):
    uses_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        file, root_domain = Path(args["account_file"]).expanduser(), args["root_domain"]
        if registering := not file.exists():
            if self.check_mode:
                return {"changed": True, "cname_is_there": False}
            account = acme_dns.register(args["url"])
            file.touch(0o600)
            file.write_text(json.dumps(account.model_dump()))
        with plainly(str(file)):
            account = acme_dns.Account.model_validate_json(texts.read_text(file))
        problem = acme_dns.cname_problem(root_domain, account.fulldomain, args["resolver"])
        return {
            "changed": registering,
            "cname_is_there": not problem,
            "facts": {"cname_problem": problem},
            "notices": [problem] if problem else [],
        }
