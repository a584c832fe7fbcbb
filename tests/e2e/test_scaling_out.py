import time
from collections import Counter

import pytest

from jobs.actions import chats
from jobs.queue import queues, reachability
from lab.shell import wait_for
from lab.worker_machine import worker_machine
from tests.support.records import USER, at_once, runs_of, sql


@pytest.mark.long
def test_two_worker_machines_share_the_servers_and_deploy_nothing_twice(fleet):
    began, image = time.time(), fleet.mq1.tiny_image()
    fleet.mq2.tiny_image()
    with (
        worker_machine(fleet.lab, fleet.plane, 1) as one,
        worker_machine(fleet.lab, fleet.plane, 2) as other,
    ):
        wait_for(lambda: queues.redis().scard("rq:workers:chats") >= 12, "every worker")
        started = [fleet.request_start(f"g{n}", f"mq{n % 2 + 1}", image) for n in range(12)]
        at_once(lambda chat: chats.start(USER, chat.agent_id, chat.marquee_id), started * 2)
        for chat in started:
            fleet.until(chat, "running", 180)
        wait_for(fleet.is_idle, "the jobs to end")

    assert [[run.result for run in runs_of(chat)] for chat in started] == [["ok"]] * 12
    listing = (
        f"docker events --since {began} --until 0s --filter type=container --filter event=create"
    )
    created = Counter(
        name
        for host in fleet.hosts.values()
        for name in host.sh(f"{listing} --format '{{{{.Actor.Attributes.name}}}}'").split()
        if name.startswith("genie-")
    )
    assert set(created.values()) == {1}
    assert all("deploy: OUTCOME ok" in log.read_text() for log in (one, other))


@pytest.mark.long
def test_a_dead_marquee_holds_one_worker_while_another_marquee_starts(fleet):
    in_flight = "SELECT count(*) FROM runs WHERE result = 'running' AND subject_id <> %s"
    fleet.mq2.sh("iptables --insert INPUT --jump DROP")
    try:
        stranded = [fleet.request_start(f"g{n}", on="mq2") for n in range(8)]
        bystander, held = fleet.request_start(), []

        def watch(now):
            if reachability.state(stranded[0].marquee_id) is None:
                held.append(sql(in_flight, now.id)[0][0])
            return now.status == "running"

        fleet.when(bystander, watch)

        assert max(held) == 1
        for chat in stranded:
            assert "cannot be reached" in fleet.when(chat, lambda now: now.attempts).detail
    finally:
        fleet.mq2.sh("iptables --delete INPUT --jump DROP")
    for chat in stranded[1:]:
        chats.stop(USER, chat.id)
    fleet.until(stranded[0], "running")
