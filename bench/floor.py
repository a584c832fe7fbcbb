"""The sides to compare with: a shell script, and a tuned playbook, for the same services."""

import contextlib
import dataclasses
import functools
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import yaml

from bench.rig import Rig
from fleet import assets
from fleet.deploy import genie_file, runtime_config, staging
from fleet.deploy.compose import template_values
from fleet.genies import slots
from fleet.store.db import transaction
from fleet.store.overview import Genie
from jobs.ansible import chat_variables, playbooks
from lab.cache import cached
from lab.marquee import SSH_USER, Marquee
from lab.shell import background, run, wait_for

HERE = Path(__file__).parent
COMPOSE_TEMPLATE = assets.ROLES / "genie_chat/templates/compose.yml.j2"
ANSIBLE_PACKAGE = "ansible==12.3.0"  # for its collections
ROUTES = ".genie-fleet/edge/dynamic"
ANSWER_AT_ONCE = """
$SIG{TERM} = sub { exit };
$server = IO::Socket::INET->new(LocalPort => $ENV{GENIE_PORT}, Listen => 9);
while ($client = $server->accept) {
    while (<$client>) { last if /^\\r$/ }
    print $client "HTTP/1.0 200 OK\\r\\n\\r\\n";
    close $client;
}"""


def _ssh_options(rig: Rig, host: Marquee) -> list[str]:
    known = rig.lab.folder / f"known-{host.name}"
    known.write_text(f"{host.address} {host.host_key}\n")
    return ["-F", "none", "-i", str(rig.lab.ssh_key), f"-oUserKnownHostsFile={known}"]


@contextlib.contextmanager
def connections(rig: Rig) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for host in rig.lab.marquees.values():
            socket = rig.lab.folder / f"ssh-{host.name}"
            master = ("ssh", *_ssh_options(rig, host), "-MNS", str(socket))
            stack.enter_context(background(*master, f"{SSH_USER}@{host.address}"))
            wait_for(socket.exists, "the SSH connection")
        yield


class Floor:
    """A copy of what that Genie's deploy renders and stages, under another slot."""

    def __init__(self, rig: Rig, genie: Genie, slot: int, bare: bool = False) -> None:
        self.rig, self.host = rig, rig.lab.marquees[genie.marquee.name]
        ids: dict[str, Any] = {
            "installation": "floor",
            "chat": str(uuid.uuid4()),
            "agent": str(uuid.uuid4()),
        }
        self.target = dataclasses.replace(genie.target, slot=slot, **ids)
        self.folder = rig.lab.folder / f"floor-{self.host.name}-{slot}"
        self.remote = f"floor/{self.target.project}/a/b/c"
        self._render(genie, bare)
        (rig.lab.folder / "ca.pem").write_text(genie.installation.ca_certificate)
        sockets = f"/home/{SSH_USER}/floor/sockets/{self.target.chat}"
        self.host.sh(f"runuser -u {SSH_USER} -- mkdir -p {sockets}")
        for volume in self.target.volumes:
            self.host.sh(f"docker volume create {volume}")
        self.down()

    def _render(self, genie: Genie, bare: bool) -> None:
        with playbooks.session(genie.marquee) as session, transaction() as db:
            path = Path(chat_variables.prepare(db, genie, session, {})["genie_chat_file"])
            file = genie_file.parse(path.read_text(), path).model_copy(
                update={"slot": self.target.slot}
            )
            staging.gather(file, self.folder / "genie", recovery=False)
            config = runtime_config.render(file, self.target, behind_the_gateway=True)
            (self.folder / "genie/fibe.yml").write_text(config)
        subnets = self.host.sh(f"cat /home/{SSH_USER}/.genie-fleet/edge/subnets")
        host = {"cpus": os.cpu_count(), "subnet": slots.subnet(subnets, self.target.slot)}
        compose = yaml.safe_load(
            jinja2.Template(COMPOSE_TEMPLATE.read_text()).render(
                ansible_facts={"genie_attempt": {"genie": template_values(file, self.target)}},
                genie_chat_claim={"facts": {"host": host}},
            )
        )
        service = compose["services"]["genie"]
        del service["healthcheck"]
        if bare:
            service["command"] = [
                "perl",
                "-MIO::Socket::INET",
                "-e",
                ANSWER_AT_ONCE.replace("$", "$$"),
            ]
            del service["volumes"], compose["volumes"]
        (self.folder / "compose.yml").write_text(yaml.safe_dump(compose))
        project, url = self.target.project, f"http://{self.target.container}.:39000"
        router = {"rule": f"Host(`{self.target.host_name}`)", "service": project, "tls": {}}
        backend = {"loadBalancer": {"servers": [{"url": url}]}}
        route = {"http": {"routers": {project: router}, "services": {project: backend}}}
        (self.folder / "route.yml").write_text(yaml.safe_dump(route))

    def by_script(self) -> float:
        variables = {
            "PATH": os.defpath,
            "SOCKET": str(self.rig.lab.folder / f"ssh-{self.host.name}"),
            "FOLDER": str(self.folder),
            "PROJECT": self.target.project,
            "CA": str(self.rig.lab.folder / "ca.pem"),
            "ADDRESS": self.host.address,
            "URL": self.target.url,
        }
        return _timed("sh", HERE / "floor.sh", env=variables)

    def by_tuned_playbook(self) -> float:
        """On the same open connection as the script."""
        shared = f"-oControlPath={self.rig.lab.folder}/ssh-{self.host.name}"
        variables = {
            "ansible_user": SSH_USER,
            "ansible_ssh_args": " ".join([*_ssh_options(self.rig, self.host), shared]),
            "folder": str(self.folder),
            "remote": f"/home/{SSH_USER}/{self.remote}",
            "project": self.target.project,
            "host_name": self.target.host_name,
            "port": self.target.https_port,
        }
        # Away from this project's ansible.cfg, so that Ansible's own defaults hold.
        home = {"HOME": str(self.rig.lab.folder), "LANG": "C.UTF-8", "PATH": os.defpath}
        return _timed(
            *(Path(sys.executable).with_name("ansible-playbook"), HERE / "tuned.yml"),
            *("-i", f"{self.host.address},", "-e", json.dumps(variables)),
            env=home | {"ANSIBLE_COLLECTIONS_PATH": str(collections())},
            cwd="/",
        )

    def down(self) -> None:
        """As a stop leaves it: the volumes, and no container, network or staged file."""
        home = f"/home/{SSH_USER}"
        self.host.sh(f"""
            docker rm --force {self.target.container}
            docker network disconnect {self.target.network} genie-traefik || true
            docker network rm --force {self.target.network}
            rm -rf {home}/{self.remote} {home}/{ROUTES}/floor-{self.target.project}.yml
            runuser -u {SSH_USER} -- mkdir -p {home}/{self.remote}""")


@functools.cache
def collections() -> Path:
    def install(folder: Path) -> None:
        uv = Path(sys.executable).with_name("uv")
        options = ("--python", sys.executable, "--no-deps", "--target", folder)
        run(uv, "pip", "install", *options, ANSIBLE_PACKAGE)

    return cached("collections", [ANSIBLE_PACKAGE], install)


def _timed(*argv: str | Path, **options: Any) -> float:
    began = time.monotonic()
    run(*argv, timeout=300, **options)
    return time.monotonic() - began
