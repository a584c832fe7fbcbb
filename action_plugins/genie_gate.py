"""Read the Genie file and check what must hold before the host is touched."""

import time
import uuid
from dataclasses import asdict
from typing import Any

from fleet.agents.providers import PROVIDERS
from fleet.deploy.genie_file import GenieFile
from fleet.errors import FleetError
from fleet.genies import gate, volumes
from fleet.genies.target import BY_HAND, Target
from fleet.marquees import funding
from fleet.settings import settings
from fleet.support.validation import Domain, Input, plainly
from plugin_utils.action import GenieAction, Result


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
    _requires_connection = False

    def perform(self, args: dict[str, Any]) -> Result:
        moving = "genie_chat_to" in self.variables
        if len(self.variables["ansible_play_hosts_all"]) > 1 and not moving:
            raise FleetError("A Genie runs on one Marquee. Choose it with --limit.")
        genie = self.read_genie(args["file"])
        job = args["job"]
        with plainly("The Marquee's variables"):
            given = {**args["marquee"], "root_domain": args["marquee"]["root_domain"] or None}
            marquee = Marquee(**given)
        if args["purpose"] == "deploy":
            _check_deploy(genie, marquee, job)
            if args["start_empty"] and str(args["confirm"]) != genie.name:
                raise FleetError(f"To give its data up, set genie_chat_confirm to: {genie.name}")
        elif args["purpose"] == "purge":
            if str(args["confirm"]) != genie.name:
                raise FleetError(f"To delete its data, set genie_chat_confirm to: {genie.name}")
            gate.check_funding(marquee.state())
        elif args["purpose"] == "reap" and not job.get("orphan"):
            raise FleetError("Only a panel's reaper runs this playbook. By hand, use purge.")
        target = Target(
            installation=job.get("installation", BY_HAND),
            chat=job.get("chat", str(genie.id)),
            agent=str(genie.id),
            slot=genie.slot,
            root_domain=marquee.root_domain or "",
            https_port=marquee.https_port,
        )
        provider = PROVIDERS[genie.provider]
        earlier = self.variables.get("ansible_facts", {}).get("genie_attempt", {})
        seconds = (
            settings().copy_seconds if args["purpose"] == "copy" else settings().deploy_seconds
        )
        run = uuid.uuid4().hex
        attempt = {
            # The parts of one restore know each other by this.
            "copy": job.get("copy") or earlier.get("copy") or uuid.uuid4().hex,
            "target": asdict(target),
            "run": run,
            "volume": self._about_the_volume(args, run),
            "generation": job.get("generation", 0),
            "deadline": time.time() + seconds,
            "image": genie.image_name,
            "runtime_image": provider.image,
            "siblings": job.get("siblings", []),
            "staged_mb": genie.staged_mb() if args["purpose"] == "deploy" else 0,
            "min_free_disk_mb": settings().min_free_disk_mb,
        }
        return {"ansible_facts": {"genie_attempt": attempt}}

    def _about_the_volume(self, args: dict[str, Any], run: str) -> dict[str, str]:
        """Give the variables of fleet/host_volumes.sh."""
        expected = args["job"].get("volume", "")
        # A hand run has only the host's name to file an unlabelled volume's snapshots under.
        fresh = volumes.unlabelled(run if args["job"] else self.variables["inventory_hostname"])
        return {
            "expected_volume": expected,
            "unlabelled_volume": expected if expected.startswith(volumes.UNLABELLED) else fresh,
            "start_empty": "true" if args.get("start_empty") else "false",
            "missing_text": volumes.MISSING,
            "replaced_text": volumes.REPLACED,
        }


def _check_deploy(genie: GenieFile, marquee: Marquee, job: dict[str, Any]) -> None:
    gate.check_agent(genie.name, job.get("agent_status", "authenticated"))
    gate.check_agent(genie.name, "authenticated" if genie.authenticated else "pending")
    genie.check_modes_are_offered()
    gate.check_marquee(marquee.state())
    if not genie.password:
        raise FleetError("The Genie needs a password of its own. There is no default.")
    genie.check_sources()
