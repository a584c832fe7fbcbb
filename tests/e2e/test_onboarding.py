import json
import re

import pytest
from playwright.sync_api import expect

from fleet.deploy.genie_file import volume_names
from fleet.marquees import ssh
from jobs.actions import chats
from jobs.playguard import alerts, reaper
from lab.services import apt
from lab.shell import LabError, wait_for
from tests.support.furnished import host_key
from tests.support.host import STATE
from tests.support.records import USER, fresh, kinds, runs_of, sql


def findings(fleet, name):
    done = fleet.run("marquee", "check", name, "--json")
    found = {each["name"]: each for each in json.loads(done.stdout)}
    assert done.returncode == any(each["fix"] for each in found.values())
    return found


@pytest.fixture
def bare(fleet):
    with fleet.spare("bare") as host, apt.mirror_for(host.machine):
        yield host


@pytest.mark.long
def test_a_bare_server_becomes_a_marquee_by_one_click_and_a_second_run_changes_nothing(
    fleet, bare, page
):
    machine = bare.machine
    assert bare.sh("command -v docker iptables || true") == ""
    page.goto(f"{fleet.plane.url}/marquees/new")
    for label, value in {
        "Name": "spare",
        "Address": machine.address,
        "Root domain": machine.root_domain,
        "HTTPS port": str(machine.https_port),
        "SSH user": "deploy",
        "Probe address": machine.address,
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Add the Marquee").click()
    expect(page.get_by_text(ssh.fingerprint(machine.host_key), exact=True)).to_be_visible()
    assert "rejected the SSH key" in findings(fleet, "spare")["SSH"]["found"]

    bare.sh("cat >/home/deploy/.ssh/authorized_keys", page.locator("#public-key").inner_text())
    lacking = {name for name, each in findings(fleet, "spare").items() if each["fix"]}
    assert lacking == {"Docker", "Compose", "Firewall", "Certificate"}

    page.get_by_role("button", name="Set up", exact=True).click()
    expect(page.locator("#state")).to_contain_text("Install the packages")
    wait_for(lambda: fleet.marquee("spare").setup != "pending", "the setup", 600)
    assert fleet.marquee("spare").setup_detail == ""
    log = runs_of(fleet.marquee("spare"))[-1].log
    assert re.search(r"Sending (claude-code|providers).tar: \d+ of \d+ MB", log), log

    assert [each for each in findings(fleet, "spare").values() if each["fix"]] == []
    assert fleet.answers(fleet.start(on="spare", image=""))
    fleet.ctl("marquee", "setup", "spare", "--wait")
    assert "changed=0" in runs_of(fleet.marquee("spare"))[-1].log


@pytest.mark.long
def test_another_proxy_on_the_port_is_named_and_its_docker_and_containers_are_kept(fleet):
    with fleet.spare() as host:
        port, image = host.machine.https_port, host.tiny_image()
        theirs = host.sh(f"docker run -d --name their-proxy -p {port}:3000 {image}")
        started = host.inspect(theirs)["State"]["StartedAt"], host.sh("cat /run/docker.pid")

        with pytest.raises(LabError, match=f"Port {port} is held by the container their-proxy"):
            fleet.add_spare()
        assert host.sh(f"ls {STATE} 2>/dev/null || true") == ""

        host.sh("mv /etc/sudoers.d/deploy /root")
        fleet.ctl("marquee", "set", "spare", "--https-port", str(port + 1))
        assert "sudo without a password" in fleet.refused("marquee", "setup", "spare", "--wait")
        fleet.ctl("marquee", "set", "spare", "--no-firewall")
        fleet.ctl("marquee", "setup", "spare", "--wait")

        assert (
            host.inspect(theirs)["State"]["StartedAt"],
            host.sh("cat /run/docker.pid"),
        ) == started


@pytest.mark.long
def test_a_removed_marquee_that_is_added_again_still_has_the_data(fleet):
    host, running, purged = fleet.mq1, fleet.start_with_note(), fleet.start_with_note("other")
    with host.without_ssh():
        chats.purge(USER, purged.id, "other")
        fleet.when(purged, lambda now: now.attempts)
        assert "Nothing was removed" in fleet.refused("marquee", "remove", "mq1")
        fleet.ctl("marquee", "remove", "mq1", "--confirm", "mq1")
        wait_for(fleet.is_idle, "the jobs to end")
    assert json.loads(fleet.ctl("ls", "--json")) == []
    abandoned = sql("SELECT detail FROM events WHERE kind = 'abandoned'")
    assert abandoned == [("mq1: The purge of other was abandoned.",)]

    fleet.plane.add_marquee(host.machine, fleet.lab.ssh_key)
    reaper.reap(str(fleet.marquee().id))
    assert host.volumes() == sorted(volume_names(running.agent_id) + volume_names(purged.agent_id))

    for name in ("other", "reviewer"):
        fleet.ctl("start", name, "--on", "mq1", "--wait")
        assert fleet.ctl("exec", name, "--", "cat", "note") == "precious"
    # Each has its old address, and no container of before shares its volumes.
    listed = {each["agent"]: each for each in json.loads(fleet.ctl("ls", "--json"))}
    assert (listed["reviewer"]["project"], listed["other"]["project"]) == (
        running.project,
        purged.project,
    )
    assert host.containers() == sorted(f"{g['project']}-{g['id'][:8]}" for g in listed.values())


def test_a_changed_host_key_stops_all_work_until_it_is_trusted(fleet, genie, page):
    host, stopping = fleet.mq1, genie
    old, keys = ssh.fingerprint(host.machine.host_key), "/etc/ssh/ssh_host_ed25519_key"
    reload = "; kill -HUP $(cat /run/sshd.pid)"
    host.sh(f"mv {keys}* /root; ssh-keygen -q -t ed25519 -N '' -f {keys}{reload}")
    try:
        new = ssh.fingerprint(host.machine.host_key)
        chats.stop(USER, stopping.id)
        starting = fleet.until(fleet.request_start("newcomer"), "error")
        fleet.when(stopping, lambda now: now.attempts)
        assert "host key" in fleet.refused("marquee", "setup", "mq1", "--wait")
        assert host.containers() == [fleet.container(stopping)]
        assert fresh(stopping).has_work
        assert "nothing was trusted" in fleet.refused("marquee", "trust", "mq1", old)

        page.goto(f"{fleet.plane.url}/marquees/{stopping.marquee_id}")
        expect(page.locator("#state")).to_contain_text(f"Trusted: {old}. Shown: {new}.")
        page.get_by_role("button", name=f"Trust {new}").click()

        fleet.until(starting, "running")
        fleet.until(stopping, "stopped")
        wait_for(lambda: fleet.marquee().condition == "ready", "the setup")
        assert kinds(fleet.marquee()).count("host-key-changed") == 1
        assert sql(
            "SELECT actor FROM events WHERE kind = 'edited' AND strpos(detail, %s) > 0", new
        ) == [("admin",)]
    finally:
        host.sh(f"mv /root/ssh_host_* /etc/ssh{reload}")


def test_a_wrong_ssh_user_is_found_on_save_and_a_host_is_no_second_marquee(fleet):
    machine = fleet.mq2.machine

    assert "rejected the SSH key" in fleet.refused(
        "marquee", "set", "mq2", "--ssh-user", "nobody", "--wait"
    )
    alerts.review()
    assert fleet.marquee("mq2").condition == "unreachable"
    assert sql("SELECT kind FROM incidents WHERE cleared_at IS NULL") == [("setup",)]
    assert "mq2: ready" in fleet.ctl("marquee", "set", "mq2", "--ssh-user", "deploy", "--wait")

    twin = ["marquee", "add", "twin", "--root-domain", "twin.test", "--address", machine.address]
    twin += ["--ssh-user", "deploy", "--ssh-key-file", str(fleet.lab.ssh_key), "--wait"]
    sql("UPDATE marquees SET address = 'by-name.test' WHERE name = 'mq2'")
    assert "mq2 has the same host key" in fleet.refused(*twin)
    # As if mq2 had pinned a host key of another type.
    sql("UPDATE marquees SET host_key = %s WHERE name = 'mq2'", host_key())
    assert "This host is the Marquee mq2 already" in fleet.refused(*twin)
    assert "twin" not in fleet.mq2.sh(f"ls {STATE}/edge/dynamic")
