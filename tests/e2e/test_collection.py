"""Someone else's project installs the collection and includes the role."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from fleet import assets
from fleet.tls import certificates
from lab.shell import run
from tests.support import calling
from tests.support.by_hand import Operator
from tests.support.host import STATE
from tests.support.records import API_KEY

BIN = Path(sys.executable).parent
PLAYBOOK = """
- hosts: marquees
  gather_facts: false
  tasks:
    - ansible.builtin.include_role:
        name: genie_fleet.core.genie_chat
        tasks_from: "{{ part | default('main') }}"
      vars:
        genie_chat_file: "{{ playbook_dir }}/genie.yml"
        genie_chat_settings:
          api_key: "{{ vault_key }}"
          env: {TOKEN: "{{ vault_token }}"}
        genie_chat_compose_overrides: {shm_size: 100m, environment: {PRICE: $5}}
"""


class Project:
    def __init__(self, operator):
        self.folder = folder = operator.folder
        self.environment = {"PATH": f"{BIN}:{os.defpath}", "HOME": str(folder), "LANG": "C.UTF-8"}
        (folder / "group_vars").mkdir()
        for name, text in {
            "ansible.cfg": "[defaults]\ninventory = hosts.json\nvault_password_file = vault\n"
            "collections_path = collections\n[ssh_connection]\nssh_args =\n",
            "hosts.json": json.dumps({"marquees": {"hosts": {"mq1": operator.host}}}),
            "site.yml": PLAYBOOK,
            "vault": "made-up",
            "group_vars/marquees.yml": f"vault_key: {API_KEY}\nvault_token: canary-token",
        }.items():
            (folder / name).write_text(text)
        run(sys.executable, assets.ROOT / "scripts/collection.py", folder, env=self.environment)
        self.ansible("galaxy", "collection", "install", "--offline", *folder.glob("*.tar.gz"))
        self.ansible("vault", "encrypt", "group_vars/marquees.yml")

    def ansible(self, program, *arguments):
        return run(BIN / f"ansible-{program}", *arguments, cwd=self.folder, env=self.environment)

    def play(self, genie, *options):
        """Return how many tasks changed something, and the output."""
        (self.folder / "genie.yml").write_text(yaml.safe_dump(genie))
        output = self.ansible("playbook", "site.yml", *options)
        return int(re.findall(r"changed=(\d+)", output)[-1]), output


SET_UP = """
- hosts: marquees
  gather_facts: false
  tasks:
    - ansible.builtin.include_role: {name: genie_fleet.core.marquee}
      vars:
        marquee_certificate_file: "{{ playbook_dir }}/wildcard.pem"
        marquee_key_file: "{{ playbook_dir }}/wildcard.key"
    - ansible.builtin.include_role: {name: genie_fleet.core.genie_chat}
      vars:
        genie_chat_settings: "{{ lookup('file', 'genie.yml') | from_yaml | combine(secrets) }}"
        secrets: {api_key: "{{ vault_key }}"}
      when: not ansible_check_mode
"""


@pytest.mark.long
def test_it_sets_up_a_host_and_runs_a_genie_from_variables_alone(fleet, tmp_path):
    with fleet.spare() as host:
        ca = certificates.new_ca("The operator's")
        wildcard = certificates.wildcard(ca, host.machine.root_domain)
        operator = Operator(fleet, tmp_path, host.machine, ca.certificate)
        project, genie = Project(operator), operator.genie | {"image": host.light_image()}
        (tmp_path / "wildcard.pem").write_text(wildcard.certificate)
        (tmp_path / "wildcard.key").write_text(wildcard.key)
        (tmp_path / "site.yml").write_text(SET_UP)

        assert project.play(genie, "--check")[0] > 0
        assert host.sh(f"ls -d {STATE} /usr/local/sbin/genie* 2>/dev/null || true") == ""
        assert [project.play(genie)[0] > 0 for _ in range(2)] == [True, False]

        assert operator.endpoint.status_code("/api/health") == 200
        assert "claimed" in project.ansible("doc", "genie_fleet.core.genie_project")


def test_it_takes_the_key_from_vaulted_variables_and_a_second_run_changes_nothing(fleet, operator):
    project, host, container = Project(operator), fleet.mq1, operator.target.container
    genie = operator.genie | {"api_key": "", "env": {"TZ": "UTC"}, "prompt": "Be brief."}

    changed, output = project.play(genie, "-vvvv", "--diff")

    assert (changed > 0, API_KEY in output, "canary" in output) == (True, False, False)
    seen = host.sh(f"docker exec {container} genie exec printenv TOKEN TZ PRICE")
    assert seen.split() == ["canary-token", "UTC", "$5"]
    assert calling.key_that_the_model_gets(fleet, container) == API_KEY
    first = host.inspect(container)
    assert first["HostConfig"]["ShmSize"] == 100 * 2**20

    assert project.play(genie)[0] == 0

    edited = genie | {"prompt": "Be long.", "memory_mb": 999, "env": {"TZ": "canary/zone"}}
    changed, output = project.play(edited, "--check", "--diff")
    assert changed == 2  # the files, and the container
    for line in ("-  Be brief.", "+  Be long.", "+memory_mb: 999", "+env TZ: <"):
        assert line in output
    assert not [each for each in (API_KEY, "canary", genie["password"]) if each in output]
    assert host.inspect(container)["State"] | {"Health": 0} == first["State"] | {"Health": 0}

    assert [project.play(genie, "-e", "part=stop")[0] for _ in range(2)] == [1, 0]
