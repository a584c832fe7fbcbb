import json
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from fleet import assets
from fleet.deploy.outcome import DEPLOY_STEPS
from lab.services.model import PREFIX
from lab.shell import run
from tests.support import asking
from tests.support.by_hand import PASSWORD
from tests.support.host import STATE
from tests.support.marks import long
from tests.support.records import API_KEY

CONFIRMED = ("-e", json.dumps({"genie_chat_confirm": "by hand"}))


def snapshot(host):
    files = host.sh(f"find {STATE} -printf '%p %T@\\n' | sort")
    return host.sh("docker ps -aq"), host.networks(), host.volumes(), files


def test_the_example_files_deploy_a_genie_as_saved_on_windows(fleet, operator):
    example = (assets.ROOT / "inventory/genie.example.yml").read_text()
    for placeholder, value in {
        "REPLACE-WITH-A-UUID": str(uuid.uuid4()).upper(),
        "slot: 0": "slot: 100",
        'api_key: ""': f"api_key: {API_KEY}",
        '\npassword: ""': f"\npassword: {PASSWORD}",
        "# model_url: https://models.example.com": f"model_url: {fleet.model.url}",
    }.items():
        assert placeholder in example
        example = example.replace(placeholder, value)
    (operator.folder / "genie.yml").write_text(example, "utf-8-sig", newline="\r\n")
    hosts = yaml.safe_load((assets.ROOT / "inventory/hosts.example.yml").read_text())
    operator.host = hosts["marquees"]["hosts"]["mq1"] | operator.host
    endpoint, operator.genie = operator.endpoint, None

    played = operator.succeed("deploy")

    assert played.output.splitlines()[-1] == f"OUTCOME ok {endpoint.url}"
    assert [step.name for step in played.outcome.steps] == ["gate", *DEPLOY_STEPS]
    assert asking.ask(endpoint, PASSWORD, "Hello") == f"{PREFIX} Hello"
    assert "You review pull requests." in fleet.model.asked("Hello").text


def test_a_genie_is_checked_deployed_stopped_and_only_with_a_confirmation_purged(fleet, operator):
    host, target = fleet.mq1, operator.target
    before = snapshot(host)
    operator.succeed("deploy", "--check")
    assert snapshot(host) == before

    operator.succeed("deploy")
    host.sh(f"docker exec {target.container} sh -c 'echo precious >/data/workspace/note'")
    before = snapshot(host)
    operator.succeed("deploy stop purge maintain repair", "--check", *CONFIRMED)
    assert snapshot(host) == before

    host.sh(f"docker network disconnect {target.network} genie-traefik")
    played = operator.succeed("deploy", "--tags", "traefik-join")
    assert [step.name for step in played.outcome.steps] == ["gate", "traefik-join"]
    assert operator.endpoint.status_code("/api/health") == 200
    assert snapshot(host)[0] == before[0]

    operator.succeed("deploy", "-e", "genie_chat_recreate=true")
    assert snapshot(host)[0] != before[0]

    operator.succeed("stop")
    assert host.containers() == host.networks() == []
    for playbook, options in (("purge", ("-e", "genie_chat_confirm=yes")), ("reap", ())):
        assert operator.play(playbook, *options).outcome.result == "terminal"
    assert host.stored(operator.genie["id"]) == "precious"

    operator.succeed("purge", *CONFIRMED)
    assert host.volumes() == host.projects() == []


@pytest.mark.parametrize(
    ("playbook", "same"),
    [
        ("purge", "slot"),
        *(long(playbook, "slot") for playbook in ("deploy", "stop")),
        *(long(playbook, "id") for playbook in ("deploy", "stop", "purge")),
    ],
)
def test_a_hand_run_refuses_what_a_panel_owns(fleet, genie, operator, playbook, same):
    container = fleet.mq1.inspect(fleet.container(genie))["Id"]
    operator.genie[same] = {"slot": genie.slot, "id": str(genie.agent_id)}[same]

    outcome = operator.play(playbook, *CONFIRMED).outcome

    assert outcome.result == "terminal"
    assert {"slot": "belongs to a panel", "id": "another installation"}[same] in outcome.reason
    assert fleet.mq1.inspect(fleet.container(genie))["Id"] == container
    assert fleet.mq1.stored(genie.agent_id) == "precious"


@pytest.mark.long
def test_a_vault_encrypted_genie_file_is_read(operator):
    file, vault = operator.folder / "genie.yml", operator.folder / "vault"
    file.write_text(yaml.safe_dump(operator.genie))
    vault.write_text("made-up")
    run(
        Path(sys.executable).with_name("ansible-vault"),
        "encrypt",
        "--vault-password-file",
        vault,
        file,
    )
    endpoint, operator.genie = operator.endpoint, None

    assert "A vault password" in operator.play("deploy").outcome.reason
    operator.succeed("deploy", "--vault-password-file", vault)

    assert endpoint.status_code("/api/health") == 200


@pytest.mark.long
def test_the_dynamic_inventory_reaches_the_panels_marquees(fleet, operator):
    operator.environment["GENIE_HOME"] = str(fleet.plane.home)
    options = ("-e", json.dumps(operator.ssh))

    undecided = operator.play("deploy", *options, inventory="inventory/panel")
    assert "Choose it with --limit" in undecided.outcome.reason
    operator.succeed("deploy", *options, "--limit", "mq1", inventory="inventory/panel")

    assert (fleet.mq1.containers(), fleet.mq2.containers()) == ([operator.target.container], [])
    assert "PRIVATE KEY" not in fleet.ctl("inventory")
