"""The role's actions, from another project's playbook. None of these runs gets as far as Docker."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from fleet import assets

BIN = Path(sys.executable).parent
GENIE = {"id": str(uuid.uuid4()), "name": "a", "provider": "claude-code", "slot": 0}
FILES = {
    "good.yml": GENIE,
    "key.yml": GENIE | {"api_key": "{{ vault_key }}"},
    "header.yml": GENIE
    | {"mcp_servers": {"w": {"headers": {"A": "Bearer {{ token }}"}, "url": "https://w.test"}}},
    "unset.yml": GENIE | {"mcp_servers": {"w": {"command": "w", "env": {"A": "${TOKEN}"}}}},
    "backups.yml": {"repository": "/nowhere", "password": "{{ vault_password }}"},
}


def gate(file, operation="stop"):
    marquee = "{{ genie_chat_marquee }}"
    return {"genie_gate": {"operation": operation, "file": file, "marquee": marquee}}


def role(part, **variables):
    return {"include_role": {"name": "genie_chat", "tasks_from": part}, "vars": variables}


CASES = {
    "Run genie_gate first": [{"genie_project": {"state": "stopped"}}],
    "value of state must be one of": [{"genie_project": {"state": "gone"}}],
    "Unsupported parameters": [{"genie_route": {"mode": "touch"}}],
    "api_key is a {{ variable }}": [gate("key.yml", "deploy")],
    "mcp_servers.w.headers.A is a {{ variable }}": [gate("header.yml", "deploy")],
    "mcp_servers.w.env.A: It uses ${TOKEN}": [gate("unset.yml", "deploy")],
    "Only a confirmed purge deletes data": [gate("good.yml"), role("delete-data")],
    "set genie_chat_confirm": [role("purge", genie_chat_file="good.yml")],
    "password is a {{ variable }}": [
        gate("good.yml", "copy"),
        {"genie_snapshot": {"state": "found", "store": "backups.yml"}},
    ],
    "slot: Fill this in": [
        role("stop", genie_chat_settings={k: v for k, v in GENIE.items() if k != "slot"})
    ],
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """Run every case in one playbook, and return the messages that they failed with."""
    folder = tmp_path_factory.mktemp("project")
    note = {"set_fact": {"said": "{{ said + [ansible_failed_result | string] }}"}}
    tasks = [{"import_role": {"name": "genie_chat", "tasks_from": "teardown"}, "when": False}]
    tasks += [{"block": case, "rescue": [note]} for case in CASES.values()]
    tasks += [{"debug": {"msg": "{{ said }}"}}]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"said": []}, "tasks": tasks}
    for name, content in (FILES | {"site.yml": [play]}).items():
        (folder / name).write_text(yaml.safe_dump(content))
    (folder / "ansible.cfg").write_text(f"[defaults]\nroles_path = {assets.ROLES}\n")
    done = subprocess.run(
        [BIN / "ansible-playbook", "site.yml"],
        cwd=folder,
        env={"PATH": os.defpath, "HOME": str(folder), "LANG": "C.UTF-8"},
        **{"input": "", "capture_output": True, "text": True},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    printed = done.stdout.rpartition("ok: [localhost] => ")[2].partition("PLAY RECAP")[0]
    return json.loads(printed)["msg"]


def test_each_mistake_is_refused_by_its_cause(refusals):
    for cause, said in zip(CASES, refusals, strict=True):
        assert cause in said


def test_ansible_doc_describes_every_action(tmp_path):
    actions = sorted(assets.ROLES.glob("*/action_plugins/*.py"))
    folders = os.pathsep.join({str(path.parent) for path in actions})
    done = subprocess.run(
        [BIN / "ansible-doc", "--json", "-M", folders, *(path.stem for path in actions)],
        env={"PATH": os.defpath, "HOME": str(tmp_path), "LANG": "C.UTF-8"},
        **{"input": "", "capture_output": True, "text": True},
    )

    described = json.loads(done.stdout)

    assert described.keys() == {path.stem for path in actions}
    assert "absent" in described["genie_project"]["doc"]["options"]["state"]["choices"]
