"""One slow thing stops nothing else."""

import contextlib
import json
import selectors
from http.client import HTTPConnection

import psutil
import pytest

from fleet.store import marquees
from fleet.store.db import transaction
from jobs.actions import agents, chats
from jobs.actions import marquees as marquee_actions
from lab.shell import wait_for
from tests.support.furnished import host_key
from tests.support.records import USER, kinds, sql


def test_two_hundred_waiting_clients_take_no_thread_and_each_gets_its_answer(fleet):
    chat = fleet.start()
    gate = "until [ -e /tmp/go ]; do sleep 0.1; done; exec cat"
    hang = f"sed -i 's,exec cat,{gate},' /usr/local/sbin/claude"
    fleet.mq1.sh(f"docker exec -u root {fleet.container(chat)} {hang}")
    headers = {"Authorization": f"Bearer {fleet.ctl('token', 'add', 'ci')}"}

    def send(method, path, **body):
        client = HTTPConnection(fleet.plane.url.removeprefix("http://"), timeout=120)
        client.request(method, path, json.dumps(body) if body else None, headers)
        return client

    def answer(client):
        with contextlib.closing(client), client.getresponse() as response:
            return response.status, json.load(response)

    asks = [send("POST", f"/api/genies/{chat.id}/ask", text="First")]
    first = fleet.task_reaches(wait_for(fleet.tasks, "the first ask")[0], "working")
    asks += [send("POST", f"/api/genies/{chat.id}/ask", text=f"Ask {n}") for n in range(99)]
    wait_for(lambda: len(fleet.tasks()) == 100, "the asks to be stored")
    last = fleet.tasks()[0]
    followers = [
        send("GET", f"/api/tasks/{last.id}/version?seen={last.version}") for _ in range(100)
    ]

    assert answer(send("GET", "/healthz"))[0] == answer(send("GET", "/api/genies"))[0] == 200
    with selectors.DefaultSelector() as selector:
        for client in asks:
            selector.register(client.sock, selectors.EVENT_READ)
        assert selector.select(0) == []
    assert max(p.num_threads() for part in fleet.parts() for p in [part, *part.children()]) < 60
    asks.pop().close()  # its ask stays
    fleet.inside(chat, "touch /tmp/go")
    assert answer(asks.pop(0)) == (200, {"text": "First", "task": str(first.id)})
    assert answer(send("POST", f"/api/genies/{chat.id}/stop"))[0] == 200

    for number, (status, said) in enumerate(map(answer, asks)):
        assert said["text"] == f"Ask {number}" if status == 200 else "Genie" in said["error"]
    assert {answer(client)[0] for client in followers} == {200}
    wait_for(lambda: not any(task.is_open for task in fleet.tasks()), "every ask to end")


@pytest.mark.long
def test_slow_setups_and_deploys_hold_up_no_stop_and_no_revoke(fleet):
    stopped, revoked = (fleet.start(name) for name in ("stopped", "revoked"))
    running = "SELECT count(*) FROM runs WHERE result = 'running' AND playbook = %s"
    address = fleet.mq2.machine.address
    # Four more Marquees, which are mq2 on other ports. Each run hangs there, as a build would.
    ports = range(2201, 2205)
    rule = "PREROUTING -t nat -p tcp --dport 2201:2204 -j REDIRECT --to-port 22"
    python = "/usr/local/bin/python3"
    fleet.mq2.sh(f"iptables -I {rule}; cat >{python}; chmod 755 {python}", "#!/bin/sh\nsleep 900")
    try:
        login = {"address": address, "ssh_user": "deploy", "ssh_key": fleet.lab.ssh_key.read_text()}
        for port in ports:
            fields = {"name": f"slow{port}", "root_domain": f"slow{port}.test", "ssh_port": port}
            with transaction() as db:  # with a made-up host key at first, since mq2's is refused
                added = marquee_actions.create(db, USER, fields | login, host_key())
                marquees.set_state(db, added.id, host_key=fleet.mq2.machine.host_key)
        wait_for(lambda: sql(running, "provision")[0][0] >= 2, "the setups to hang")
        for number in range(4):
            fleet.request_start(f"slow{number}", on="mq2")
        wait_for(lambda: sql(running, "deploy") == [(4,)], "every chat worker to hang")

        chats.stop(USER, stopped.id)
        agents.revoke(USER, revoked.agent_id)

        for chat in (stopped, revoked):
            fleet.until(chat, "stopped")
        assert (sql(running, "deploy"), fleet.mq1.containers()) == ([(4,)], [])
    finally:
        sql("DELETE FROM marquees WHERE name LIKE 'slow%'")
        # Ended before they can go on, since they would set mq2 up under another name.
        for process in fleet.playbook_processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        fleet.mq2.sh(f"iptables -D {rule}; rm {python}; pkill -u deploy")


@pytest.mark.long
def test_the_reaper_holds_no_database_lock_while_it_waits_for_a_host(fleet, genie):
    orphan = genie
    elsewhere = fleet.until(
        chats.start(USER, orphan.agent_id, fleet.marquee("mq2").id).chat, "running"
    )
    sql("DELETE FROM chats WHERE id = %s", orphan.id)

    with fleet.mq1.holding_the_lock(orphan.agent_id):
        sql("UPDATE duties SET began_at = NULL WHERE name = 'reaper'")
        wait_for(lambda: "reap.yml" in str(commands(fleet)), "the reaper's playbook")

        sql("SELECT FROM agents FOR UPDATE NOWAIT")
        fleet.stop(elsewhere)

    wait_for(lambda: "reaped" in kinds(fleet.marquee()), "the reaper")


def commands(fleet):
    return [process.info["cmdline"] for process in fleet.playbook_processes()]
