"""The base of the genie_chat role's actions: it knows the Genie, and runs guarded scripts."""

import contextlib
import functools
import json
from pathlib import Path
from typing import IO, Any

from fleet.deploy import genie_file
from fleet.deploy.genie_file import GenieFile
from fleet.errors import FleetError
from fleet.gateway import grant
from fleet.support import strict_yaml
from host import guard
from plugin_utils import internals, scripts
from plugin_utils.action import Action, Result, plain
from plugin_utils.attempt import Attempt
from plugin_utils.connection import CommandError
from plugin_utils.scripts import Access

SETTINGS = "genie_chat_settings"


class GenieAction(Action):
    @functools.cached_property
    def attempt(self) -> Attempt:
        if not (fact := self.variables.get("ansible_facts", {}).get("genie_attempt")):
            raise FleetError("Run genie_gate first.")
        return Attempt.from_fact(plain(fact))

    @property
    def local_folder(self) -> Path:
        """This run's folder on the controller. It is private, and goes when Ansible exits."""
        return internals.temporary_folder() / self.attempt.run

    @property
    def remote_folder(self) -> str:
        """This run's folder on the Marquee, below ~/.genie-fleet."""
        return f"projects/{self.attempt.target.project}/deploys/{self.attempt.run}"

    def read_genie(self) -> GenieFile:
        return self.read_genie_from(self.attempt.file)

    def read_genie_from(self, file: str) -> GenieFile:
        """Read the Genie file, and lay genie_chat_settings over it. Either will do alone."""
        given = self.variable(SETTINGS) or {}
        if given and not file:
            return genie_file.validate(given, Path(self.variables["playbook_dir"]), SETTINGS)
        path, text = self.read_file(file, "Genie file", "genie_chat_file")
        return genie_file.parse(text, path, given)

    def grant_of(self, genie: GenieFile) -> dict[str, Any]:
        """Return what the gateway gets for the Genie. That is nothing if none serves it."""
        is_served = grant.is_behind_the_gateway(genie, self.found_for_the_gateway)
        return grant.document(genie, self.attempt.target) if is_served else {}

    @property
    def found_for_the_gateway(self) -> grant.Found:
        if not (found := self.variables.get("ansible_facts", {}).get("genie_gateway")):
            raise FleetError("Claim the project first.")
        return grant.Found(str(found))

    def refuse_unfilled_templates(self, file: str) -> None:
        """Refuse a secret that the Genie file gives as `{{ variable }}`."""
        if file:
            path, text = self.read_file(file, "Genie file", "genie_chat_file")
            document = strict_yaml.load(text, path)
            secrets = {key: document.get(key) for key in genie_file.SECRET_KEYS}
            strict_yaml.refuse_templates(secrets, path, SETTINGS)

    def run_script(self, name: str, access: Access, stdin: str = "", **inputs: Any) -> Result:
        """Run one of the role's scripts. What it prints is JSON, for the outcome's facts."""
        request = self._request(name, access, inputs) | {"input": stdin}
        reply = self.marquee.run_program(guard, request)
        return {"changed": reply["changed"], "facts": json.loads(reply["stdout"] or "{}")}

    def look(self, name: str) -> str:
        """Return what a read-only script prints, or nothing if it fails."""
        with contextlib.suppress(CommandError):
            return str(self.marquee.run_program(guard, self._request(name, Access.LOOK))["stdout"])
        return ""

    def stream_script(
        self, name: str, direction: str, **inputs: Any
    ) -> contextlib.AbstractContextManager[IO[bytes]]:
        """Run a script on the volumes, and yield its standard input ("in") or output ("out")."""
        request = self._request(name, Access.HOLD, inputs) | {"stream": direction}
        return self.marquee.stream_program(guard, request)

    def _request(self, name: str, access: Access, inputs: Any = None) -> dict[str, Any]:
        script = self.script("genie_chat", name)
        return scripts.guard_request(self.attempt, access, script, inputs or {}, self.check_mode)
