"""Everything that would stop `geniectl init`, found before it changes anything."""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fleet.agents import key_check
from fleet.agents.config import AgentConfig
from fleet.agents.providers import PROVIDERS
from fleet.deploy.failures import Failure, classify
from fleet.errors import FleetError
from fleet.marquees import checkup, dns, ssh, ssh_pool
from fleet.marquees.checkup import Finding, Host
from fleet.marquees.config import MarqueeConfig
from fleet.marquees.ssh_pace import SshError
from fleet.settings import settings
from fleet.support.validation import plainly
from fleet.tls import own_certificate
from geniectl.up import private_servers
from host import facts
from plugin_utils import scripts

LOOK_SECONDS = 90


@dataclass
class Checks:
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    host_key: str = ""

    @property
    def lacks_only_compose(self) -> bool:
        return [each.endswith(checkup.NEEDS_REPOSITORY) for each in self.problems] == [True]

    def of_this_machine(self) -> None:
        with self._about("This machine"):
            if not shutil.which("ssh"):
                raise FleetError("Install openssh-client.")
        with self._about("This machine"):
            private_servers.require_programs()
        if not shutil.which("restic"):
            self.remarks.append("Backups need restic, which this machine lacks.")

    def of_agent(self, fields: Mapping[str, Any]) -> None:
        with self._about("Agent"):
            with plainly():
                agent = AgentConfig.model_validate(fields)
            provider = PROVIDERS[agent.provider]
            api = provider.route_or_default(agent.route) or provider.model_api
            with self._about("API key"):
                url = agent.model_url or settings().model_url
                if agent.api_key and (doubt := key_check.doubt(api, agent.api_key, url)):
                    self.remarks.append(doubt)

    def of_marquee(self, fields: Mapping[str, Any]) -> None:
        with self._about("Marquee"):
            with plainly():
                config = MarqueeConfig.model_validate(fields)
            if config.tls == "own":
                with self._about("Certificate"):
                    own_certificate.check(config, config.root_domain)
            if not config.probe_address and (record := dns.finding(config)).fix:
                self._add(record, " If only this machine cannot see that, give --probe-address.")
            with self._about("SSH"):
                for finding in checkup.obstacles(config, self._look(config)):
                    self._add(finding)

    def _look(self, config: MarqueeConfig) -> Host:
        account = ssh.Account(config.address, config.ssh_port, config.ssh_user, config.ssh_key)
        self.host_key = config.host_key or ssh.shown_host_key(account)
        program = scripts.program(facts, scripts.look_request(config.https_port, {}))
        try:
            with ssh_pool.shared(replace(account, host_key=self.host_key)) as connection:
                connection.open(patient=True)
                done = connection.run("exec python3 -I -S -", LOOK_SECONDS, program)
        except SshError as error:
            raise FleetError(classify(Failure(str(error), unreachable=True)).reason) from None
        except subprocess.TimeoutExpired:
            raise FleetError("The host let us in, and then did not answer.") from None
        if done.returncode:
            raise FleetError(classify(Failure(done.stderr or done.stdout, done.returncode)).reason)
        return Host.model_validate(json.loads(json.loads(done.stdout)["stdout"])["host"])

    def _add(self, finding: Finding, more: str = "") -> None:
        self.problems.append(f"{finding.name}: {finding.found}. {finding.fix}{more}")

    @contextlib.contextmanager
    def _about(self, subject: str) -> Iterator[None]:
        try:
            yield
        except FleetError as error:
            self.problems.append(f"{subject}: {error}")
