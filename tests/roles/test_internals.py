"""The contract with the parts of Ansible that are not a stable API. Run it after an upgrade."""

import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fleet import assets
from fleet.settings import settings
from jobs.ansible import playbooks
from lab.shell import background, run, wait_for
from tests.support.records import add_marquee

PUBLIC = {
    "ansible.errors",
    "ansible.plugins.callback",
    "ansible.utils.display",
}
PRIVATE_ATTRIBUTE = re.compile(r"self\._(task|connection|loader|templar|display|play_context|low_)")
PROBE = """
from plugin_utils import internals
from plugin_utils.action import Action

DOCUMENTATION = "options: {}"


class ActionModule(Action):
    def perform(self, args):
        facts = {"modes": [self.check_mode, self.diff_mode], "local": self.is_local}
        if self.is_local:
            facts["executed"] = self.execute("cat; echo err >&2; exit 3", "in")
            facts["templated"] = self.variable("nested")
            facts["read"] = self.read_file(self.variable("file"), "file", "file")[1]
            facts["temporary"] = str(internals.temporary_folder())
        else:
            facts["ssh"] = self.ssh_command()
        return {"facts": {self.variables["inventory_hostname"] + str(self.is_local): facts}}
"""
PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars:
    two: "{{ 1 + 1 }}"
    nested: {a: ["{{ two }}"]}
    file: "{{ playbook_dir }}/file"
  tasks:
    - {probe: , check_mode: true}
    - probe:
      diff: true
      vars: {ansible_connection: ssh, ansible_host: far.test, ansible_port: 2222}
"""


def product_files():
    listed = run("git", "ls-files", "-co", "--exclude-standard", "*.py", ":!tests", cwd=assets.ROOT)
    return [path for name in listed.split() if (path := assets.ROOT / name).exists()]


def test_one_module_holds_all_that_is_private():
    def uses_private(text):
        imported = set(re.findall(r"^\s*(?:from|import) (ansible\b[\w.]*)", text, re.M))
        return imported - PUBLIC or PRIVATE_ATTRIBUTE.search(text)

    # No Ansible runs inside a Genie, where a `_task` is something else.
    files = [path for path in product_files() if not path.is_relative_to(assets.RUNTIME)]

    assert [path.name for path in files if uses_private(path.read_text())] == ["internals.py"]


@pytest.fixture
def warm_server(store):
    serve = "from jobs.ansible import warm_server; warm_server.serve()"
    settings().ansible_socket.unlink(missing_ok=True)
    with background(sys.executable, "-c", serve, stdin=subprocess.DEVNULL) as server:
        wait_for(settings().ansible_socket.exists, "the warm Ansible")
        yield psutil.Process(server.pid)


@pytest.mark.parametrize("warm", [True, False])
def test_an_action_gets_the_same_from_a_warm_and_a_plain_ansible(
    warm_server, configure, monkeypatch, tmp_path, warm
):
    configure(warm_ansible=warm)
    monkeypatch.setenv("A_SECRET", "canary")
    monkeypatch.setattr(assets, "PLAYBOOKS", tmp_path)
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/probe.py").write_text(PROBE)
    (tmp_path / "probe.yml").write_text(PLAYBOOK)
    (tmp_path / "file").write_text("text")

    with playbooks.session(add_marquee()) as session:
        outcome = session.play("probe", {})
        was_forked = (session.folder / "process").exists()
        on_disk = [path.read_bytes() for path in session.folder.rglob("*") if path.is_file()]

    assert (outcome.result, was_forked) == ("ok", warm), session.log
    assert (session.log.startswith("PLAY"), "WARNING" in session.log) == (True, False), session.log
    assert b"canary" not in b"".join(on_disk)
    local, remote = outcome.facts.values()
    assert Path(local.pop("temporary")).is_relative_to(session.folder)
    assert local == {
        "modes": [True, False],
        "local": True,
        "executed": [3, "in", "err\n"],
        "templated": {"a": [2]},
        "read": "text",
    }
    assert remote["modes"] == [False, True]
    assert (remote["ssh"][0], remote["ssh"][-1]) == ("ssh", "far.test")
    assert "Port=2222" in remote["ssh"]
