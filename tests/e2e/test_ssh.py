"""The one SSH connection, against an sshd at its defaults, ufw's limit, and other login shells."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from fleet.marquees import ssh, ssh_pool
from jobs.actions import chats
from jobs.queue import schedule
from lab.shell import run, wait_for
from tests.support.marks import long
from tests.support.records import USER, fresh, runs_of
from tests.support.terminals import converse

COUNTER = "INPUT -p tcp --dport 22 --syn -m comment --comment counted"
AUTHORIZED = "/home/deploy/.ssh/authorized_keys"


@contextlib.contextmanager
def counting(host):
    """Yield a function that tells how many SSH connections have been begun since."""
    host.sh(f"iptables -I {COUNTER}")
    try:
        yield lambda: int(host.sh("iptables -nvxL INPUT | awk '/counted/ { print $1 }'"))
    finally:
        host.sh(f"iptables -D {COUNTER}")


def rejected_by_ufw(host):
    return int(host.sh("iptables -nvxL ufw-user-limit | awk '/REJECT/ { print $1 }'"))


def open_connections(host):
    to_it = f"{host.machine.address}:22"
    return len(run("ss", "-Htn", "state", "established", "dst", to_it).splitlines())


def test_runs_readings_and_exec_share_the_connection(fleet, genie):
    fleet.restarted(genie)

    with counting(fleet.mq1) as begun:
        fleet.start_again(fleet.stop(genie))
        fleet.run("marquee", "check", "mq1")
        assert fleet.ctl("exec", "reviewer", "--", "cat", "note") == "precious"
        fleet.sweeps()

        assert begun() == 0


def test_the_log_and_usage_come_from_the_genie_or_else_from_a_job(fleet, genie):
    def usage():
        return json.loads(fleet.ctl("usage", "reviewer", "--json"))[0]

    host, container = fleet.mq1, fleet.container(genie)
    fleet.inside(genie, "head -c 30m /dev/zero >big")
    host.sh(f"docker exec {container} sh -c 'seq 300 >/proc/1/fd/1; echo wörd >/proc/1/fd/2'")
    in_docker = lambda: host.sh(f"docker logs -t --tail 200 {container} 2>&1").splitlines()  # noqa: E731
    wait_for(lambda: "wörd" in host.sh(f"docker logs {container} 2>&1 >/dev/null"), "the lines")

    with host.without_ssh():
        told, lines = usage(), fleet.ctl("logs", "reviewer").splitlines()
    assert (sorted(lines), len(lines)) == (sorted(in_docker()), 200)
    assert 10 < told["memory_mb"] < 500 and told["data_mb"] >= 30

    host.sh(f"docker network disconnect {fleet.genie(genie).target.network} genie-traefik")
    measured = usage()
    assert abs(measured["memory_mb"] - told["memory_mb"]) < 30
    assert measured["data_mb"] == told["data_mb"]
    host.sh(f"docker kill {container}")
    assert sorted(fleet.ctl("logs", "reviewer").splitlines()) == sorted(lines)
    with host.without_ssh():
        assert "cannot be reached over SSH" in fleet.refused("logs", "reviewer")


def test_a_client_key_that_is_changed_here_or_there_stops_the_very_next_run(fleet, genie, tmp_path):
    def is_refused():
        return "rejected the SSH key" in fleet.refused("restart", "reviewer", "--wait")

    host, before = fleet.mq1, fleet.marquee().account
    fleet.restarted(genie)
    host.sh(f"cp {AUTHORIZED} /root/authorized; : >{AUTHORIZED}")
    try:
        assert is_refused()
    finally:
        host.sh(f"cat /root/authorized >{AUTHORIZED}")
    fleet.ctl("marquee", "setup", "mq1", "--wait")
    fleet.until(genie, "running")

    (tmp_path / "key").write_text(ssh.new_key())
    fleet.run("marquee", "set", "mq1", "--ssh-key-file", tmp_path / "key")
    assert is_refused()
    wait_for(lambda: not open_connections(host), "the old key's connection to end")
    assert not any(name.startswith(before.id) for name in ssh_pool.names())


def test_a_removed_marquees_connection_ends_and_more_runs_than_sshd_allows_get_a_second(fleet):
    host, account = fleet.mq2, fleet.marquee("mq2").account

    def meet(connection):
        connection.open(patient=True)
        script = "touch /tmp/in-$$; until [ $(ls /tmp/in-* | wc -l) = 12 ]; do sleep 0.1; done"
        return connection.run(script, 60).returncode

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(12) as pool:
        seats = [stack.enter_context(ssh_pool.shared(account)) for _ in range(12)]
        assert list(pool.map(meet, seats)) == [0] * 12
    wait_for(lambda: open_connections(host) == 2, "earlier tests' connections to end")

    fleet.ctl("marquee", "remove", "mq2", "--confirm", "mq2")
    schedule.close_unwanted_connections()

    wait_for(lambda: not open_connections(host), "the connections to end", 10)


@pytest.mark.long
def test_ten_pages_twenty_deploys_and_a_backup_stay_below_ufws_limit(fleet, page):
    with fleet.spare("ufw") as host, fleet.with_settings(ssh_pace_seconds=30):
        host.light_image()
        with counting(host) as begun:
            fleet.add_spare()
            started = [fleet.request_start(f"agent{n}", on="spare") for n in range(5)]
            # A page of a Genie with no API for its log is served by jobs.
            started[0] = fleet.start("old", on="spare", image=host.tiny_image())
            for chat in started * 2:
                tab = page.context.new_page()
                tab.goto(f"{fleet.plane.url}/genies/{fleet.until(chat, 'running').id}")
                expect(tab.locator("#log")).to_have_text("Nothing yet.")
            for _ in range(3):
                for chat in [chats.restart(USER, chat.id) for chat in started]:
                    fleet.until(chat, "running")
            fleet.quick_repository(started[1])
            fleet.ctl("backup", "agent1", "--wait")

            # One found out the host key.
            assert (begun(), rejected_by_ufw(host)) == (2, 0)
        results = [each.result for chat in started for each in runs_of(chat)]
        assert results == ["ok"] * 21


@pytest.mark.long
def test_a_key_that_is_rejected_again_and_again_gets_this_machine_no_ban(fleet):
    with fleet.spare("ufw") as host, fleet.with_settings(ssh_pace_seconds=30):
        host.light_image()
        fleet.add_spare()
        host.sh(f"cp {AUTHORIZED} /root/authorized; : >{AUTHORIZED}")
        waiting = [fleet.request_start(f"agent{n}", on="spare") for n in range(10)]
        for chat in waiting:
            assert "rejected the SSH key" in fleet.until(chat, "error").summary
        host.sh(f"cat /root/authorized >{AUTHORIZED}")

        fleet.ctl("marquee", "setup", "spare", "--wait")

        assert fleet.until(waiting[0], "running")
        assert rejected_by_ufw(host) == 0


PROFILES = {
    "bash": (".bashrc", "echo Welcome; printf 'no line end'; echo 'a warning' >&2; cd /"),
    "fish": (".config/fish/config.fish", "echo Welcome; echo 'a warning' >&2"),
    "tcsh": (".tcshrc", "echo Welcome"),
}


@pytest.mark.parametrize("shell", ["bash", long("fish"), long("tcsh")])
def test_everything_works_whatever_the_login_shell_is_and_prints(fleet, operator, shell):
    host, (file, profile) = fleet.mq1, PROFILES[shell]
    path = f"/home/deploy/{file}"
    host.sh(f"runuser -u deploy -- mkdir -p $(dirname {path}); cat >{path}", profile + "\n")
    host.sh(f"usermod --shell /bin/{shell} deploy")
    ssh_pool.close_all()  # sshd reads the shell at the login
    try:
        host.sh("rm /home/deploy/.genie-fleet/edge/traefik.yml")
        fleet.ctl("marquee", "setup", "mq1", "--wait")
        assert "WARNING" not in runs_of(fleet.marquee())[-1].log
        chat = fleet.start_with_note()
        done = fleet.run(
            "exec", "reviewer", "--", "sh", "-c", "cat; echo '\\!' >&2; exit 3", stdin="x"
        )
        assert (done.stdout, done.stderr, done.returncode) == ("x", "\\!\n", 3)
        asking = ["exec", "reviewer", "--", "sh", "-c", "printf 'Name? '; read -r x; echo Hi $x"]
        seen = converse([fleet.plane.geniectl, *asking], fleet.plane.environment, {"Name?": "Al"})
        assert (seen[0], seen[1].split()) == (0, ["Name?", "Al", "Hi", "Al"])
        fleet.quick_repository(chat)
        fleet.ctl("backup", "reviewer", "--wait")
        host.sh(f"docker kill {fleet.container(chat)}")
        assert fleet.ctl("logs", "reviewer").strip() == ""
        fleet.ctl("purge", "reviewer", "--confirm", "reviewer", "--wait")
        fleet.ctl("restore", "reviewer", "--on", "mq1", "--wait")
        assert host.stored(fresh(chat).agent_id) == "precious"
        if shell != "bash":
            operator.succeed("deploy")
    finally:
        host.sh(f"rm {path}; usermod --shell /bin/bash deploy")
        ssh_pool.close_all()
