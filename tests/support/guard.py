"""Run a script through host/guard.py on a lab host, with no Ansible in between."""

import dataclasses
import json
import time
import uuid

from fleet import assets
from fleet.genies.target import Target
from host import guard
from plugin_utils import scripts
from plugin_utils.attempt import Attempt
from plugin_utils.scripts import Access
from tests.support.host import LIGHT, STATE


def new_id():
    return str(uuid.uuid4())


@dataclasses.dataclass
class Project:
    """One chat's project. Each call is a step of its current run."""

    host: object
    slot: int = 0
    installation: str = "ours"
    agent: str = dataclasses.field(default_factory=new_id)
    chat: str = dataclasses.field(default_factory=new_id)
    run: str = dataclasses.field(default_factory=new_id)

    @property
    def target(self):
        return Target(self.installation, self.chat, self.agent, self.slot, "guard.test")

    def but(self, **changes):
        """Return it with a new run, and these changes."""
        return dataclasses.replace(self, run=new_id(), **changes)

    def step(self, access, script="", *, inputs=(), check_mode=False, seconds=60, **attempt):
        attempt = {"operation": "deploy", **attempt}
        deadline = time.time() + seconds
        about = Attempt(target=self.target, run=self.run, deadline=deadline, image=LIGHT, **attempt)
        request = scripts.guard_request(about, access, script, dict(inputs), check_mode)
        reply = self.host.sh(
            "runuser -u deploy -- python3 -I -S -", scripts.program(guard, request)
        )
        return json.loads(reply.splitlines()[-1])

    def role_step(self, access, name, **options):
        script = (assets.ROLES / "genie_chat/files" / name).read_text()
        return self.step(access, script, **options)

    def fill(self, mark="mark"):
        """Claim it, and give it what a deploy would: a container, a network and three volumes."""
        assert self.step(Access.CLAIM)["rc"] == 0
        target = self.target
        labels = target.labels | {"com.docker.compose.project": target.project}
        of_project = " ".join(f"--label {name}={value}" for name, value in labels.items())
        of_volume = f"--label genie-fleet.installation={self.installation}"
        self.host.sh(f"""
            docker network create {of_project} {target.network}
            docker create --name {target.container} {of_project} \
                --label com.docker.compose.service=genie --label com.docker.compose.config-hash=0 \
                --label com.docker.compose.oneoff=False {LIGHT}
            for name in {" ".join(target.volumes)}; do
                docker volume create {of_volume} --label genie-fleet.volume={mark} $name
            done""")
        return self

    def parts(self):
        """Name what there is of it on the host."""
        target = self.target
        found = {
            "container": target.container in self.host.containers(),
            "network": target.network in self.host.networks(),
            "folder": target.project in self.host.projects(),
            "volumes": set(target.volumes) & set(self.host.volumes()),
        }
        assert found["volumes"] in (set(), set(target.volumes))
        return {name for name, is_there in found.items() if is_there}

    def owner_on_host(self):
        return json.loads(self.host.sh(f"cat {STATE}/projects/{self.target.project}/owner.json"))
