import pytest

from fleet.genies.probes import Health, Probe
from fleet.genies.target import Target
from fleet.healing.recovery import Remedy, Response, after_probe, smallest_repair
from fleet.marquees.survey import Container, Project, Survey

TARGET = Target("installation", "0123456789", "agent", 0)
FAILED = (Health.REFUSED, Health.DNS_FAILURE, Health.UNREACHABLE)


@pytest.mark.parametrize("health", FAILED)
def test_a_failed_probe_earns_a_look_only_past_the_grace_window(health):
    assert after_probe("running", health, False, 0) == Response.NONE
    assert after_probe("running", health, True, 0) == Response.LOOK


def test_only_the_third_timeout_in_a_row_earns_a_look():
    responses = [after_probe("running", Health.TIMEOUT, True, count) for count in (1, 2, 3)]
    assert responses == [Response.NONE, Response.NONE, Response.LOOK]


def test_an_error_chat_is_promoted_or_left_alone():
    assert {health: after_probe("error", health, True, 9) for health in Health} == {
        **dict.fromkeys(Health, Response.NONE),
        Health.HEALTHY: Response.PROMOTE,
    }


def repair(health=Health.UNREACHABLE, genie=(), traefik=(), others_answer=True, files=()):
    well = {
        "state": "running",
        "health": "healthy",
        "seconds_up": 600,
        "networks": [TARGET.network],
    }
    containers = [
        Container(name=name, **well | dict(unlike))
        for name, unlike in ((TARGET.container, genie), ("genie-traefik", traefik))
        if unlike is not None
    ]
    on_disk = {"staged": True, "has_route": True} | dict(files)
    project = Project(name=TARGET.project, **on_disk, **TARGET.owner)
    return smallest_repair(
        TARGET, Probe(health), Survey(containers=containers, projects=[project]), others_answer
    ).remedy


@pytest.mark.parametrize(
    ("found", "remedy"),
    [
        ({"health": Health.HEALTHY, "genie": None}, Remedy.NONE),
        ({"health": Health.TLS_ERROR, "genie": None}, Remedy.NONE),
        ({"genie": None}, Remedy.REDEPLOY),
        ({"health": Health.TIMEOUT, "genie": {"state": "exited"}}, Remedy.REDEPLOY),
        ({"health": Health.TIMEOUT, "genie": {"state": "paused"}}, Remedy.UNPAUSE),
        ({"health": Health.TIMEOUT, "genie": {"health": "unhealthy"}}, Remedy.NOTICE),
        ({"traefik": None}, Remedy.MEND_TRAEFIK),
        ({"traefik": {"state": "exited"}}, Remedy.MEND_TRAEFIK),
        ({"traefik": {"networks": []}}, Remedy.MEND_TRAEFIK),
        ({"health": Health.DNS_FAILURE, "genie": {"answers": True, "routed": True}}, Remedy.NOTICE),
        ({"genie": {"answers": True}, "traefik": {"seconds_up": 1}}, Remedy.NONE),
        ({"genie": {"answers": True}, "files": {"has_route": False}}, Remedy.MEND_TRAEFIK),
        ({"files": {"has_route": False, "staged": False}, "others_answer": False}, Remedy.REDEPLOY),
        ({"genie": {"answers": True, "routed": True, "health": "unhealthy"}}, Remedy.NOTICE),
        ({"genie": {"health": "starting"}}, Remedy.NONE),
        ({"genie": {"health": "starting", "restarts": 3}}, Remedy.REDEPLOY),
        ({"genie": {"answers": True}, "others_answer": False}, Remedy.RESTART_TRAEFIK),
        ({"genie": {"answers": True, "networks": []}}, Remedy.REDEPLOY),
        ({"genie": {"health": "unhealthy"}}, Remedy.REDEPLOY),
    ],
    ids=str,
)
def test_the_smallest_repair(found, remedy):
    assert repair(**found) == remedy
