"""The Compose template, and what no template or override may change."""

import uuid

import jinja2
import pytest
import yaml

from fleet import assets
from fleet.deploy import compose
from fleet.deploy.genie_file import GenieFile, volume_names
from fleet.errors import FleetError
from fleet.genies.target import Target

TEMPLATE = (assets.ROLES / "genie_chat/templates/compose.yml.j2").read_text()
GENIE = GenieFile(
    id=uuid.uuid4(),
    name="canary",
    provider="claude-code",
    slot=1,
    cpus=64,
    **{"api_key": "canary", "prompt": "canary", "env": {"A": "canary"}, "git_name": "canary"},
)
TARGET = Target("ours", str(uuid.uuid4()), str(GENIE.id), 1, "genies.test")


def render(root_docker=False):
    values = compose.template_values(GENIE, TARGET)
    assert "canary" not in str(values)
    return jinja2.Template(TEMPLATE, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
        ansible_facts={"genie_attempt": {"genie": values}},
        genie_chat_claim={"facts": {"host": {"cpus": 3, "subnet": "S", "socket_group": 998}}},
        root_docker=root_docker,
    )


def test_a_genie_is_unprivileged_limited_and_on_a_network_of_its_own():
    compose.check_isolation(render(), TARGET)
    document = yaml.safe_load(render())
    service = document["services"]["genie"]

    assert (service["user"], service["cap_drop"]) == ("1000:1000", ["ALL"])
    assert service["security_opt"] == ["no-new-privileges:true"]
    assert not service.keys() & {"privileged", "cap_add", "ports", "network_mode", "group_add"}
    assert (service["cpus"], service["mem_limit"], service["pids_limit"]) == (3, "4096m", 1024)
    assert [
        (each["source"], each["target"], each["read_only"]) for each in service["volumes"][:2]
    ] == [
        ("./genie", "/genie", True),
        (f"../../../../sockets/{TARGET.chat}", "/run/docker", True),
    ]
    assert document["networks"]["default"]["name"] == "genie-jafar_default"
    external = [{"external": True, "name": name} for name in volume_names(GENIE.id)]
    assert list(document["volumes"].values()) == external


def test_only_root_docker_mounts_the_hosts_socket():
    service = yaml.safe_load(render(root_docker=True))["services"]["genie"]

    assert "/var/run/docker.sock" not in render()
    assert "/var/run/docker.sock:/run/docker/docker.sock" in service["volumes"]
    assert service["group_add"] == ["998"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('user: "1000:1000"', "user: root", "user"),
        ("cap_drop: [ALL]", "", "cap_drop"),
        ("no-new-privileges:true", "seccomp=unconfined", "security_opt"),
        ("pull_policy: never", "privileged: true", "privileged"),
        ("pull_policy: never", "network_mode: host", "network_mode"),
        ("name: genie-jafar_default", "name: shared", "networks"),
        ("external: true", "external: false", "volumes"),
        ("genie-fleet.chat", "chat", "labels"),
    ],
)
def test_a_template_that_weakens_the_isolation_is_refused(old, new, named):
    with pytest.raises(FleetError, match=f"see {named}"):
        compose.check_isolation(render().replace(old, new), TARGET)


@pytest.mark.parametrize(
    "overrides",
    [
        {"privileged": True},
        {"user": "0"},
        {"cap_add": ["SYS_ADMIN"]},
        {"security_opt": []},
        {"ports": ["3000:3000"]},
        {"labels": {"genie-fleet.chat": "another"}},
        {"labels": ["com.docker.compose.project=another"]},
        {"volumes": ["/srv:/data/:ro"]},
        {"volumes": [{"type": "tmpfs", "target": "/data/workspace"}]},
        {"tmpfs": "/data:size=1m"},
    ],
    ids=str,
)
def test_an_override_that_would_undo_the_isolation_or_hide_the_data_is_refused(overrides):
    with pytest.raises(FleetError, match=r"cannot be overridden|would hide"):
        compose.override_file(overrides)
