"""Read the Genie file and check what must hold before the host is touched."""

import time
import uuid
from typing import Any

from fleet.agents import deployable
from fleet.deploy.genie_file import GenieFile
from fleet.errors import FleetError
from fleet.genies import gate, volumes
from fleet.genies.target import BY_HAND, Target
from fleet.marquees import funding
from fleet.settings import settings
from fleet.support.validation import Domain, Input, plainly
from plugin_utils.action import Result
from plugin_utils.attempt import Attempt
from plugin_utils.genie_action import GenieAction

DOCUMENTATION = """
module: genie_gate
short_description: Read a Genie's settings, and check them before the Marquee is touched
description:
  - It sets the fact genie_attempt, which holds no secret and which the other actions need.
  - It also reads the variable genie_chat_settings. That is no option, so that no log shows it.
options:
  operation:
    description: What follows. C(copy) is a backup or a restore.
    type: str
    required: true
    choices: [deploy, stop, purge, reap, copy]
  file:
    description: The Genie file.
    type: str
    default: ""
  marquee:
    description: The Marquee's root domain, port and state, as vars/main.yml collects them.
    type: dict
    required: true
  job:
    description: Set by the panel's jobs, to say whose project this is.
    type: dict
    default: {}
  start_empty:
    description: Deploy although the data volume is gone or replaced. This takes I(confirm).
    type: bool
    default: false
  confirm:
    description: The Agent's name, typed out. A purge and an empty start need it.
    type: raw
    default: ""
"""


class Marquee(Input):
    root_domain: Domain | None
    https_port: int
    funded: bool
    funding_url: str
    status: str
    infra_state: str

    def state(self) -> gate.MarqueeState:
        funded = funding.is_funded(self.funding_url, self.funded)
        return gate.MarqueeState(self.root_domain or "", funded, self.status, self.infra_state)


class ActionModule(GenieAction):
    uses_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        moving = "genie_chat_to" in self.variables
        if len(self.variables["ansible_play_hosts_all"]) > 1 and not moving:
            raise FleetError("A Genie runs on one Marquee. Choose it with --limit.")
        genie = self.read_genie_from(args["file"])
        if args["operation"] == "deploy" and not args["job"]:
            self.refuse_unfilled_templates(args["file"])
            deployable.check_mcp_variables(genie)
        with plainly("The Marquee's variables"):
            given = {**args["marquee"], "root_domain": args["marquee"]["root_domain"] or None}
            marquee = Marquee(**given)
        _check(args, genie, marquee)
        staged_mb = genie.check_sources() if args["operation"] == "deploy" else 0
        attempt = self._attempt(args, genie, marquee, staged_mb)
        return {"changed": False, "ansible_facts": {"genie_attempt": attempt.as_fact(genie)}}

    def _attempt(
        self, args: dict[str, Any], genie: GenieFile, marquee: Marquee, staged_mb: int
    ) -> Attempt:
        job, operation, run = args["job"], args["operation"], uuid.uuid4().hex
        earlier = self.variables.get("ansible_facts", {}).get("genie_attempt", {})
        seconds = settings().copy_seconds if operation == "copy" else settings().deploy_seconds
        expected = job.get("volume", "")
        # A hand run has only the host's name to file an unlabelled volume's snapshots under.
        unlabelled = volumes.unlabelled(run if job else self.variables["inventory_hostname"])
        return Attempt(
            operation=operation,
            target=Target(
                installation=job.get("installation", BY_HAND),
                chat=job.get("chat", str(genie.id)),
                agent=str(genie.id),
                slot=genie.slot,
                root_domain=marquee.root_domain or "",
                https_port=marquee.https_port,
            ),
            run=run,
            deadline=time.time() + seconds,
            image=genie.image_name,
            has_own_image=genie.has_own_image,
            packages=sorted(set(genie.packages)),
            has_setup=bool(genie.setup.strip()),
            needs_the_workspace=genie.needs_the_workspace,
            file=args["file"],
            copy=job.get("copy") or earlier.get("copy") or uuid.uuid4().hex,
            generation=job.get("generation", 0),
            siblings=job.get("siblings", []),
            orphan=job.get("orphan", False),
            staged_mb=staged_mb,
            expected_volume=expected,
            unlabelled_volume=expected if expected.startswith(volumes.UNLABELLED) else unlabelled,
            start_empty=args["start_empty"],
        )


def _check(args: dict[str, Any], genie: GenieFile, marquee: Marquee) -> None:
    confirmed = str(args["confirm"]) == genie.name
    if args["operation"] == "deploy":
        _check_deploy(genie, marquee, args["job"])
    if args["start_empty"] and not confirmed:
        raise FleetError(f"To give its data up, set genie_chat_confirm to: {genie.name}")
    if args["operation"] == "purge":
        if not confirmed:
            raise FleetError(f"To delete its data, set genie_chat_confirm to: {genie.name}")
        gate.check_funding(marquee.state())
    if args["operation"] == "reap" and not args["job"].get("orphan"):
        raise FleetError("Only a panel's reaper runs this playbook. By hand, use purge.")


def _check_deploy(genie: GenieFile, marquee: Marquee, job: dict[str, Any]) -> None:
    gate.check_agent(genie.name, job.get("agent_status", "authenticated"))
    gate.check_agent(genie.name, "authenticated" if genie.authenticated else "pending")
    genie.check_modes_are_offered()
    gate.check_marquee(marquee.state())
    if not genie.password:
        raise FleetError("The Genie needs a password of its own. There is no default.")
