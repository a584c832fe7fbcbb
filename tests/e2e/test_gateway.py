"""The gateway on a real Marquee: through restarts, updates, outages and a move, and by hand."""

import functools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.store import chats
from jobs.actions import agents, backups
from lab.services.model import HOLD, PAUSE, RATE_LIMIT, RETRY_AFTER
from lab.shell import wait_for
from tests.support import calling
from tests.support.calling import counted, curl, status
from tests.support.host import STATE
from tests.support.local_gateway import USD
from tests.support.records import API_KEY, USER, do, kinds, runs_of

GATEWAY = "genie-gateway"


def in_the_background(fleet, chat, name, text):
    fleet.inside(chat, f"{curl(text)} >/tmp/{name} 2>&1 &")


def test_a_token_is_refused_from_another_genie_for_another_path_and_after_a_revoke(fleet, genie):
    other, token = fleet.start("other"), fleet.inside(genie, "echo $ANTHROPIC_API_KEY")

    assert (status(fleet, genie), status(fleet, other, token=token)) == (200, 401)
    assert status(fleet, genie, path="/v1/files") == 403
    assert f"Retry-After: {RETRY_AFTER}" in fleet.inside(genie, f"{curl(RATE_LIMIT)} -i")
    with fleet.mq1.without_ssh():  # so that the Genie is still there to try
        agents.revoke(USER, genie.agent_id)
        wait_for(lambda: status(fleet, genie) == 403, "the revoke to reach the gateway")

    fleet.until(genie, "stopped")
    assert fleet.mq1.sh(f"ls {STATE}/gateway/chats") == str(other.id)


def test_no_call_is_lost_or_counted_twice_and_a_budget_holds_with_no_control_plane(fleet):
    chat, host = fleet.start(budget_usd=5 * USD), fleet.mq1
    fleet.quick_repository(chat)
    assert status(fleet, chat) == 200
    counted(1)
    inside = functools.partial(calling.in_container, host, fleet.container(chat))

    fleet.plane.stop()
    try:
        assert inside(curl()).endswith("200")
        host.sh(f"docker kill {GATEWAY}")
        inside(f"{curl('Sent while it is down')} >/tmp/patient 2>&1 &")
        host.sh(f"docker start {GATEWAY}")
        wait_for(lambda: inside("cat /tmp/patient").endswith("200"), "the answer")
        assert [inside(curl())[-3:] for _ in range(3)] == ["200", "200", "402"]
    finally:
        fleet.plane.start()

    fleet.ctl("agent", "set", "reviewer", "--budget-usd", str(7 * USD), "--wait")
    assert (status(fleet, chat), len(runs_of(chat))) == (200, 1)
    move = fleet.finish(backups.move(USER, chat.id, fleet.marquee("mq2").id))
    moved = fleet.until(do(chats.get, move.target_id), "running")
    assert [status(fleet, moved) for _ in range(2)] == [200, 402]
    counted(7)
    [row] = json.loads(fleet.ctl("spend", "--json"))
    assert (row["agent"], row["calls"], len(fleet.model.answered)) == ("reviewer", 7, 7)
    assert (row["input_tokens"], row["output_tokens"], row["cost_usd"]) == (7000, 700, 0.0105)


@pytest.mark.parametrize("fault", ["rm --force", pytest.param("pause", marks=pytest.mark.long)])
def test_playguard_repairs_a_dead_gateway_and_leaves_the_genies_alone(fleet, genie, fault):
    container = fleet.mq1.inspect(fleet.container(genie))["Id"]
    fleet.mq1.sh(f"docker {fault} {GATEWAY}")

    fleet.guard(lambda: "repaired" in kinds(fleet.marquee()), "the repair")

    assert status(fleet, genie) == 200
    assert (fleet.mq1.inspect(fleet.container(genie))["Id"], runs_of(genie)) == (container, [])


def test_an_update_of_the_gateway_cuts_no_call(fleet):
    chat, host = fleet.start(), fleet.mq1
    old = host.inspect(GATEWAY)["Id"]
    in_the_background(fleet, chat, "long", f"First {PAUSE} the rest")
    wait_for(lambda: "First" in fleet.inside(chat, "cat /tmp/long"), "the first words")
    steadily = f"until [ -e /tmp/enough ]; do {curl()} | tail -n 1; echo; sleep 0.1; done"

    with ThreadPoolExecutor() as pool:
        statuses = pool.submit(fleet.inside, chat, steadily)
        try:
            with fleet.allowing(fleet.lab.gateway, "10.99.0.0/16"):
                assert host.inspect(GATEWAY)["Id"] != old
                assert host.inspect(old)["State"]["Running"]
        finally:
            fleet.inside(chat, "touch /tmp/enough")
    fleet.model.release.set()

    wait_for(lambda: not host.inspect(old)["State"]["Running"], "the old gateway to end")
    assert set(statuses.result().split()) == {"200"}
    assert "the rest" in fleet.inside(chat, "cat /tmp/long")
    total = counted(len(fleet.model.answered))
    assert (total.calls, total.incomplete_calls) == (len(fleet.model.answered), 0)


def test_a_hand_run_genie_has_the_gateway_and_its_budget_with_no_control_plane(fleet, operator):
    host, container = fleet.mq1, operator.target.container
    operator.genie["budget_usd"] = 2 * USD
    fleet.plane.stop()
    try:
        operator.succeed("deploy")
        started = host.inspect(container)["State"]["StartedAt"]
        assert calling.key_that_the_model_gets(fleet, container) == API_KEY
        search = f"grep -rlF -- {API_KEY[-20:]} /genie /data /tmp /proc/*/environ || true"
        assert calling.in_container(host, container, search) == ""

        operator.genie["api_key"] = "sk-the-next-key"
        operator.succeed("deploy")

        assert calling.key_that_the_model_gets(fleet, container) == "sk-the-next-key"
        assert calling.in_container(host, container, curl()).endswith("402")
        assert host.inspect(container)["State"]["StartedAt"] == started
    finally:
        fleet.plane.start()
    journal = map(json.loads, host.sh(f"docker exec {GATEWAY} genie gateway-journal").splitlines())
    assert [e["cost_usd"] for e in journal if e["agent"] == operator.genie["id"]] == [USD, USD]


@pytest.mark.long
def test_a_call_survives_ten_minutes_of_silence(fleet, monkeypatch):
    genie = fleet.start()
    monkeypatch.setattr(fleet.model, "patience", 610)
    in_the_background(fleet, genie, "before", HOLD)
    in_the_background(fleet, genie, "amid", f"First {PAUSE} the rest")

    def have_ended():
        return fleet.inside(genie, "sleep 5; pgrep curl || true") == ""

    wait_for(have_ended, "the answers", 700)

    assert fleet.inside(genie, "tail -qc 3 /tmp/before /tmp/amid") == "200200"
    total = counted(2)
    assert (total.output_tokens, total.incomplete_calls) == (200, 0)


@pytest.mark.long
def test_fifty_large_answers_at_once_are_not_held_in_memory(fleet):
    genie = fleet.start()

    def most_mb():
        fleet.mq1.sh(f"docker exec {GATEWAY} pgrep -f 'python3.*gateway' >/tmp/pid")
        said = fleet.mq1.sh(f"docker exec {GATEWAY} grep VmHWM /proc/$(cat /tmp/pid)/status")
        return int(said.split()[1]) / 1024

    before, slowly = most_mb(), f"{curl('say megabytes: 10')} --limit-rate 2M -o /dev/null"
    for _ in range(2):
        said = fleet.inside(genie, f"for n in $(seq 50); do {slowly} & done; wait")
        assert said.count("200") == 50

    print(f"The gateway's peak memory rose from {before:.0f} MB to {most_mb():.0f} MB.")
    assert most_mb() < before + 50  # of the 500 MB that were on their way
    assert counted(100).input_tokens == 100_000
