"""Host-gone signals, quiesce and quarantine."""

import pytest
import requests

from fleet.deploy.genie_file import volume_names
from fleet.store import healing
from jobs.actions import availability
from jobs.playguard import look
from tests.support.records import USER, do, fresh, kinds, sql


def report(fleet, state):
    with requests.Session() as session:
        session.trust_env = False
        token = {"Authorization": f"Bearer {fleet.ctl('marquee', 'token', 'mq1')}"}
        url = f"{fleet.plane.url}/api/marquees/mq1/infrastructure"
        return session.put(url, json={"state": state}, headers=token).json()


def test_a_host_gone_signal_with_one_healthy_chat_stops_nothing(fleet, genie):
    frozen = fleet.start("b")
    fleet.mq1.sh(f"docker pause {fleet.container(frozen)}")

    assert report(fleet, "gone")["accepted"] is False

    fleet.sweeps(3)
    assert [fresh(chat).generation for chat in (genie, frozen)] == [genie.generation, 1]
    assert fleet.marquee().state.operational
    assert "signal-overruled" in kinds(fleet.marquee())
    fleet.start("c")


@pytest.mark.long
def test_with_no_healthy_chat_they_stop_and_come_back_when_the_host_does(fleet):
    chat, stopped_by_user = fleet.start_with_note("a"), fleet.stop(fleet.start("b"))
    machine = fleet.mq1.machine
    machine.power_off()
    try:
        assert report(fleet, "gone")["accepted"] is True
        quiesced = fresh(chat)
        assert (quiesced.status, quiesced.wanted) == ("stopped", "run")
        assert "status active, funded, Terraform state gone" in quiesced.summary
        fleet.guard(lambda: fleet.marquee().silent_since, "Playguard to miss the host")
    finally:
        machine.boot(fleet.lab.public_key)

    assert fleet.until(chat, "running", guarded=True).project == chat.project
    assert fleet.inside(chat, "cat note") == "precious"
    assert fresh(stopped_by_user) == stopped_by_user


def test_a_quiesce_that_reaches_the_host_keeps_the_volumes(fleet, genie):
    availability.set_enabled(USER, genie.marquee_id, False)
    fleet.sweeps(4)
    assert fresh(genie) == genie

    fleet.mq1.sh(f"docker kill {fleet.container(genie)}")

    assert "status disabled" in fleet.until(genie, "stopped", guarded=True).summary
    assert fleet.mq1.containers() == fleet.mq1.networks() == []
    assert fleet.mq1.volumes() == sorted(volume_names(genie.agent_id))
    availability.set_enabled(USER, genie.marquee_id, True)
    assert fleet.inside(fleet.until(genie, "running"), "cat note") == "precious"


def test_an_unwell_docker_quarantines_the_marquee_unless_someone_has_a_genie_open(fleet, genie):
    do(healing.mark_opened, genie)

    with fleet.mq1.without_docker():
        fleet.guard(lambda: fleet.marquee().docker_problem, "the look at Docker")
        look.look(str(genie.marquee_id))
        assert fleet.marquee().status == "active"
        assert kinds(fleet.marquee()) == ["quarantine-skipped"]

        sql("UPDATE chats SET opened_at = now() - interval '6 minutes'")
        fleet.guard(lambda: fleet.marquee().status == "quarantined", "the quarantine")
        waiting = fleet.when(fleet.request_start("b"), lambda now: now.attempts)
        assert "quarantined" in waiting.summary
        assert fresh(genie).status == "running"

    fleet.until(waiting, "running", guarded=True)
    assert (fleet.marquee().status, fleet.marquee().warnings) == ("active", [])
