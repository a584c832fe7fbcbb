"""One slow thing stops nothing else."""

import contextlib
import json
import select
from http.client import HTTPConnection

import psutil
import pytest

from fleet.store import marquees
from fleet.store.db import transaction
from fleet.support import web
from jobs.actions import agents, chats
from jobs.actions import marquees as marquee_actions
from lab.shell import wait_for
from tests.support.furnished import host_key
from tests.support.records import USER, kinds, sql


def test_open_asks_leave_the_panel_free_and_end_with_their_callers(fleet, genie):
    genies = [genie, fleet.start("second")]
    for chat in genies:  # from now on a headless turn never ends
        hang = "sed -i 's/exec cat/exec sleep 3000/' /usr/local/sbin/claude"
        fleet.mq1.sh(f"docker exec -u root {fleet.container(chat)} {hang}")
    headers = {"Authorization": f"Bearer {fleet.ctl('token', 'add', 'ci')}"}

    def ask(chat):
        client = HTTPConnection(fleet.plane.url.removeprefix("http://"), timeout=60)
        client.request("POST", f"/api/genies/{chat.id}/ask", json.dumps({"text": "Hi"}), headers)
        return client

    def status(method, path):
        with web.request(
            method, fleet.plane.url + path, timeout=(30, 30), headers=headers
        ) as reply:
            return reply.status_code

    def answered(clients):
        return [each for each in clients if select.select([each.sock], [], [], 0)[0]]

    clients = [ask(genies[number % 2]) for number in range(60)]
    try:
        assert [status("GET", path) for path in ("/healthz", "/login")] == [200, 200]
        wait_for(lambda: len(answered(clients)) == 60 - 16, "the surplus to be refused")
        refusals = [each.getresponse() for each in answered(clients)]
        assert {(each.status, each.headers["Retry-After"]) for each in refusals} == {(503, "5")}
        wait_for(lambda: fleet.mq1.sh("pgrep -x sleep || true"), "the turns to begin")
        assert status("POST", f"/api/genies/{genies[0].id}/stop") == 200
    finally:
        for each in clients:
            each.close()

    wait_for(lambda: not fleet.mq1.sh("pgrep -x sleep || true"), "the turns to end")
    hang = "sed -i 's/exec sleep 3000/exec cat/' /usr/local/sbin/claude"
    fleet.mq1.sh(f"docker exec -u root {fleet.container(genies[1])} {hang}")
    with contextlib.closing(ask(genies[1])) as client:
        assert json.load(client.getresponse()) == {"text": "Hi"}


@pytest.mark.long
def test_slow_setups_and_deploys_hold_up_no_stop_and_no_revoke(fleet):
    stopped, revoked = (fleet.start(name) for name in ("stopped", "revoked"))
    running = "SELECT count(*) FROM runs WHERE result = 'running' AND playbook = %s"
    address = fleet.mq2.machine.address
    # Four more Marquees, which are mq2 on other ports. Each login hangs there, as a build would.
    ports = range(2201, 2205)
    rule = "PREROUTING -t nat -p tcp --dport 2201:2204 -j REDIRECT --to-port 22"
    hang = "while [ -e /tmp/hang ]; do sleep 1; done"
    fleet.mq2.sh(f"iptables -I {rule}; touch /tmp/hang; cat >~deploy/.ssh/rc", stdin=hang)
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
        fleet.mq2.sh(f"iptables -D {rule}; pkill -u deploy; rm /tmp/hang ~deploy/.ssh/rc")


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
