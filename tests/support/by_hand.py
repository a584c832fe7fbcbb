"""Run ansible-playbook as an operator would: no Postgres, no Redis, no panel."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import yaml

from fleet import assets
from fleet.deploy.outcome import Outcome
from fleet.genies.probes import Endpoint
from fleet.genies.target import Target
from lab.shell import succeeds
from tests.support.host import LIGHT
from tests.support.records import API_KEY

PASSWORD = "a-made-up-password-by-hand"


@dataclass
class Played:
    exit_code: int
    output: str
    outcome: Outcome


class Operator:
    def __init__(self, fleet, folder, machine=None, ca=None):
        self.folder = folder
        machine = machine or fleet.mq1.machine
        self.ca = ca or fleet.ctl("ca")
        (folder / "ca.pem").write_text(self.ca)
        (folder / "known_hosts").write_text(f"{machine.address} {machine.host_key}\n")
        self.genie = {
            "id": str(uuid.uuid4()),
            "name": "by hand",
            "provider": "claude-code",
            "slot": 100,
            "api_key": API_KEY,
            "password": PASSWORD,
            "model_url": fleet.model.url,
            "image": LIGHT,
        }
        self.ssh = {
            "ansible_ssh_private_key_file": str(fleet.lab.ssh_key),
            "ansible_ssh_extra_args": "-oBatchMode=yes",
            "ansible_ssh_common_args": f"-F none -oUserKnownHostsFile={folder}/known_hosts",
            "marquee_ca_file": str(folder / "ca.pem"),
        }
        self.host = self.ssh | {
            "ansible_host": machine.address,
            "ansible_user": "deploy",
            "marquee_root_domain": machine.root_domain,
            "marquee_https_port": machine.https_port,
            "marquee_probe_address": machine.address,
            "marquee_private_allow": [machine.gateway],
        }
        self.more = {}
        self.environment = {"GENIE_DOWNLOAD_ALLOW": "127.0.0.1/32"}

    def add_host(self, machine):
        with (self.folder / "known_hosts").open("a") as known:
            known.write(f"{machine.address} {machine.host_key}\n")
        self.more[machine.name] = self.host | {
            **dict.fromkeys(("ansible_host", "marquee_probe_address"), machine.address),
            "marquee_root_domain": machine.root_domain,
            "marquee_https_port": machine.https_port,
        }

    @property
    def target(self):
        address = (self.host["marquee_root_domain"], self.host["marquee_https_port"])
        return Target("hand", self.genie["id"], self.genie["id"], self.genie["slot"], *address)

    @property
    def endpoint(self):
        return Endpoint(self.target.url, self.host["ansible_host"], self.ca)

    def play(self, playbook, *options, inventory=None, geniectl=None):
        if self.genie:
            (self.folder / "genie.yml").write_text(yaml.safe_dump(self.genie))
        hosts = self.folder / "hosts.json"
        hosts.write_text(json.dumps({"marquees": {"hosts": {"mq1": self.host, **self.more}}}))
        outcome = self.folder / "outcome.json"
        command = ["ansible-playbook", *(f"playbooks/{name}.yml" for name in playbook.split())]
        if geniectl:
            command = [geniectl, "playbook", playbook]
        with tempfile.TemporaryDirectory() as private:
            done = subprocess.run(
                [
                    *command,
                    "-i",
                    inventory or hosts,
                    "-e",
                    f"genie_chat_file={self.folder}/genie.yml",
                    *options,
                ],
                cwd=self.folder if geniectl else assets.ROOT,
                env={
                    "PATH": os.defpath
                    if geniectl
                    else f"{Path(sys.executable).parent}:{os.defpath}",
                    "HOME": private,
                    "LANG": "C.UTF-8",
                    "GENIE_OUTCOME_FILE": str(outcome),
                    "ANSIBLE_SSH_CONTROL_PATH": f"{private}/%%h",
                    **self.environment,
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for socket in Path(private).glob("10.*"):
                succeeds("ssh", "-F", "none", "-S", socket, "-O", "exit", "host")
        assert outcome.exists(), done.stdout
        return Played(
            done.returncode, done.stdout, Outcome.model_validate_json(outcome.read_text())
        )

    def succeed(self, playbook, *options, **how):
        played = self.play(playbook, *options, **how)
        assert (played.exit_code, played.outcome.result) == (0, "ok"), played.output
        return played
