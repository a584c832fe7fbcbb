"""A Debian server with systemd runs the control plane by the manual, and is its own Marquee."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from fleet import assets
from fleet.genies.probes import Endpoint, Health, probe
from lab.cache import cached
from lab.control_plane import init_options
from lab.marquee import CLEAN_ENV, enter
from lab.services import apt
from lab.services.model import PREFIX
from lab.shell import LabError, run, wait_for
from tests.support.records import API_KEY, PASSWORD

HOME, SETTINGS = "/var/lib/genie-fleet", "/etc/genie-fleet.env"
MANUAL = (assets.ROOT / "docs/operations.md").read_text()


def download_the_wheels(folder):
    """For the server's own Python, since it has no route out."""
    pinned = ("--requirement", assets.ROOT / "requirements.txt", "hatchling==1.33.0")
    for_it = ("--python-version=3.13", "--only-binary=:all:")
    run(sys.executable, "-m", "pip", "download", "--dest", folder, *for_it, *pinned)


def copy_in(host, folder, names, target):
    host.sh(f"mkdir -p {target}")
    with subprocess.Popen(["tar", "-hC", folder, "-c", *names], stdout=subprocess.PIPE) as tar:
        run(*enter(host.machine.init_pid), "tar", "-xoC", target, stdin=tar.stdout, env=CLEAN_ENV)


def follow_the_manual(host, containing):
    [commands] = [
        each for each in re.findall(r"```sh\n(.*?)```", MANUAL, re.S) if containing in each
    ]
    host.sh(f"cd /root/checkout; export DEBIAN_FRONTEND=noninteractive\n{commands}", PASSWORD)


def ctl(host, *arguments, stdin=""):
    command = shlex.join(["/opt/genie-fleet/bin/geniectl", *map(str, arguments)])
    return host.sh(
        f"cd /; runuser -u genie-fleet -- env $(grep '^[A-Z]' {SETTINGS}) {command}", stdin
    )


def restart(host, **settings):
    host.sh(f"cat >>{SETTINGS}", "".join(f"GENIE_{k.upper()}={v}\n" for k, v in settings.items()))
    host.sh("systemctl restart genie-fleet")


@pytest.fixture
def host(fleet):
    wheels = cached("wheels", [(assets.ROOT / "requirements.txt").read_text()], download_the_wheels)
    with fleet.spare("systemd") as host, apt.mirror_for(host.machine):
        files = run("git", "ls-files", "-co", "--exclude-standard", cwd=assets.ROOT).split()
        copy_in(
            host, assets.ROOT, [f for f in files if (assets.ROOT / f).exists()], "/root/checkout"
        )
        copy_in(host, wheels, ["."], "/root/wheels")
        host.sh("cat >/etc/pip.conf", "[global]\nno-index = true\nfind-links = /root/wheels\n")
        host.sh("echo 'APT::Get::Assume-Yes 1;' >/etc/apt/apt.conf.d/yes; apt-get update")
        host.sh("apt-get install --no-install-recommends ufw; ufw limit ssh; ufw --force enable")
        follow_the_manual(host, "systemctl enable --now genie-fleet")
        for archive in fleet.lab.archives:
            copy_in(host, archive.parent, [archive.name], f"{HOME}/images")
            host.sh(f"cd {HOME}/images; mv {archive.name} {archive.parts[-3]}.tar; chmod 644 *")
        host.sh(
            f"install -o genie-fleet -m 600 /dev/stdin {HOME}/key", fleet.lab.ssh_key.read_text()
        )
        try:
            yield host
        finally:
            print(host.sh("journalctl --no-pager -n 60 -u 'genie-fleet*'"))


def started_at(host, unit, moment="ExecMainStartTimestampMonotonic"):
    return int(host.sh(f"systemctl show -P {moment} {unit}"))


@pytest.mark.long
def test_it_is_onboarded_from_bare_and_everything_returns_from_a_reboot(fleet, host):
    machine = host.machine
    host.sh("install -d -o genie-fleet /srv/backups")
    restart(host, model_url=fleet.model.url, backup_repository="/srv/backups")

    url = ctl(host, "init", *init_options(machine, f"{HOME}/key"), stdin=API_KEY)

    ctl(host, "exec", "assistant", "--", "sh", "-c", "echo precious >note")
    ctl(host, "backup", "assistant", "--wait")
    assert host.sh("ls /srv/backups/*/snapshots")
    restart(host, listen="172.17.0.1:8400")
    ctl(host, "marquee", "set", "mq1", "--panel-upstream", "http://172.17.0.1:8400", "--wait")
    genie = Endpoint(url, machine.address, ctl(host, "ca"))
    panel = Endpoint(url.replace("aladdin", "panel"), machine.address, genie.ca)
    assert panel.status_code("/login") == 200

    machine.reboot(fleet.lab.public_key)

    wait_for(lambda: probe(genie).health == Health.HEALTHY, "the Genie", 240)
    rule_loaded = started_at(host, "genie-fleet-firewall", "ExecMainExitTimestampMonotonic")
    assert 0 < rule_loaded <= started_at(host, "docker")
    assert panel.status_code("/login") == 200
    assert ctl(host, "ask", "assistant", "Back?") == f"{PREFIX} Back?"
    # The host's own sshd stands in for a metadata service, at a link-local address of its own.
    host.sh("ip address add 169.254.77.1/32 dev lo")
    greeting = "timeout 9 head -c 4 </dev/tcp/{}/22 || echo refused"
    reach = f"cat note; {greeting.format('169.254.77.1')}; {greeting.format(machine.address)}"
    assert ctl(host, "exec", "assistant", "--", "bash", "-c", reach) == "precious\nrefused\nrefused"
    ctl(host, "restart", "assistant", "--wait")
    assert host.sh("iptables -nvxL ufw-user-limit | awk '/REJECT/ { print $1 }'") == "0"
    assert host.sh("systemctl show -P NRestarts genie-fleet") == "0"


@pytest.mark.long
def test_the_units_run_a_local_marquee_and_further_workers(fleet, host):
    machine = host.machine
    host.sh("apt-get install --no-install-recommends docker.io docker-cli docker-compose")
    restart(host, model_url=fleet.model.url)
    add = ("marquee", "add", "here", "--root-domain", "here.localhost", "--wait")
    with pytest.raises(LabError, match="add genie-fleet to the docker group"):
        ctl(host, *add)

    follow_the_manual(host, "--groups docker")
    with pytest.raises(LabError, match="Add this machine by its SSH address"):
        ctl(host, "marquee", "setup", "here", "--wait")
    ctl(host, "marquee", "set", "here", "--no-firewall", "--wait")
    ctl(host, "agent", "add", "a", "--provider", "claude-code", "--api-key-stdin", stdin=API_KEY)
    ctl(host, "start", "a", "--wait")
    assert ctl(host, "ask", "a", "Local?") == f"{PREFIX} Local?"

    # As on a second machine: a home of its own, and only the settings that the unit names.
    theirs = f"""GENIE_HOME={HOME}/second
        DATABASE_URL=postgresql://genie@/postgres?host={HOME}/postgres
        REDIS_URL=unix://{HOME}/redis/socket
        GENIE_KEYS={host.sh(f"cat {HOME}/keys")}"""
    drop_in = "/etc/systemd/system/genie-fleet-worker.service.d"
    host.sh("cat >/etc/second.env", theirs)
    host.sh(f"""install -m 644 /root/checkout/deploy/genie-fleet-worker.service /etc/systemd/system/
        mkdir {drop_in}; printf '[Service]\\nEnvironmentFile=/etc/second.env\\n' >{drop_in}/lab.conf
        systemctl enable genie-fleet-worker""")
    machine.reboot(fleet.lab.public_key)
    assert host.sh("systemctl is-active genie-fleet") == "active"
    wait_for(lambda: "Workers: up" in host.sh("journalctl -b -u genie-fleet-worker"), "the workers")
    [genie] = json.loads(ctl(host, "restart", "a", "--wait", "--json"))
    assert genie["status"] == "running"
