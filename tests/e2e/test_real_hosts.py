"""What a rented server does differently from a tidy one."""

import contextlib
import shutil
import socket

import pytest

from jobs.actions import agents, chats
from jobs.actions.edits import Edit
from lab.cache import conda_programs
from lab.services import http
from tests.support.host import STATE
from tests.support.records import USER, fresh, runs_of

NEWER_COMPOSE = "5.5.1"


@pytest.mark.parametrize("rebooted", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_setup_repairs_a_host_whose_folder_was_deleted(fleet, rebooted):
    with fleet.spare() as host:
        host.light_image()
        fleet.add_spare()
        chat, subnets = fleet.start_with_note(on="spare"), host.sh(f"cat {STATE}/edge/subnets")
        host.sh(f"rm -r {STATE}")
        if rebooted:
            host.machine.power_off()
            host.machine.boot(fleet.lab.public_key)

        fleet.ctl("marquee", "setup", "spare", "--wait")

        assert [each for each in fleet.marquee("spare").checkup if each["fix"]] == []
        assert host.sh(f"cat {STATE}/edge/subnets") == subnets
        fleet.when(chat, lambda now: now.applied_generation > chat.generation, guarded=True)
        assert fleet.answers(chat)
        listing = "curl -fsS --retry 9 --retry-all-errors --unix-socket /run/docker/docker.sock"
        assert fleet.container(chat) in fleet.inside(
            chat, f"{listing} http://docker/containers/json"
        )
        assert fleet.inside(chat, "cat note") == "precious"
        fleet.ctl("marquee", "setup", "spare", "--wait")
        assert "changed=0" in runs_of(fleet.marquee("spare"))[-1].log


@pytest.mark.long
def test_a_small_mtu_reaches_the_genies_and_the_network_that_builds_use(fleet):
    segment_sizes = []

    def answer(request, _):
        segment_sizes.append(request.connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG))
        return 200, {}, b"x" * 100_000

    with fleet.spare() as host, http.service(fleet.lab.gateway, answer) as url:
        host.sh("ip link set eth0 mtu 1400")  # and the other end knows nothing of it
        image, download = host.light_image(), f"curl -fsS -m 20 {url} | wc -c"
        fleet.add_spare()
        chat = fleet.start(on="spare")

        assert fleet.inside(chat, f"cat /sys/class/net/eth0/mtu; {download}") == "1400\n100000"
        assert host.sh(f"docker run --rm {image} sh -c '{download}'") == "100000"
        assert set(
            host.sh("ip -o link show type veth | grep -v eth0@ | cut -d' ' -f5").split()
        ) == {"1400"}
        assert max(segment_sizes) <= 1360
        fleet.ctl("marquee", "setup", "spare", "--wait")
        assert "changed=0" in runs_of(fleet.marquee("spare"))[-1].log


@pytest.mark.long
def test_a_compose_that_replaces_changed_networks_survives_a_new_mtu(fleet):
    programs = conda_programs("docker-compose", f"={NEWER_COMPOSE}")
    with fleet.spare() as host:
        shutil.copy(programs / "docker-compose", host.machine.folder / "docker")
        host.sh("install -D -t /usr/local/lib/docker/cli-plugins /var/lib/docker/docker-compose")
        assert "2.26" not in host.sh("docker compose version")
        host.light_image()
        fleet.add_spare()
        chat, mtu = fleet.start(on="spare"), "cat /sys/class/net/eth0/mtu"
        host.sh("ip link set eth0 mtu 1400")

        fleet.ctl("marquee", "setup", "spare", "--wait")

        assert fleet.inside(fleet.restarted(chat), mtu) == "1500"
        assert fleet.inside(fleet.start_again(fleet.stop(chat)), mtu) == "1400"
        assert {run.result for run in runs_of(chat)} == {"ok"}
        assert host.sh(f"docker exec genie-gateway {mtu}") == "1400"
        fleet.ctl("marquee", "setup", "spare", "--wait")
        assert "changed=0" in runs_of(fleet.marquee("spare"))[-1].log


def test_the_disk_that_counts_is_the_one_with_the_images(fleet):
    for host in fleet.hosts.values():
        host.sh("mount -t tmpfs -o size=100m tmpfs /var/lib/containerd")
    try:
        chat = fleet.when(fleet.request_start(on="mq2"), lambda now: now.attempts)
        for name in fleet.hosts:
            fleet.run("marquee", "check", name)
        fleet.stop(chat)
    finally:
        for host in fleet.hosts.values():
            host.sh("umount /var/lib/containerd")

    assert "nearly full: /var/lib/containerd needs" in chat.summary
    assert fleet.marquee("mq2").free_disk_mb == 100
    assert fleet.marquee("mq1").free_disk_mb > 1024


@contextlib.contextmanager
def registry_that_answers(host, status):
    program = f"""if True:
        import http.server, sys, threading
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200 if self.path == "/v2/" else {status})
                self.send_header("Content-Length", "0")
                self.end_headers()
            def handle(self):
                if self.rfile.peek(1)[:1] == bytes([22]):  # Docker tries TLS first
                    return self.wfile.write(b"HTTP/1.1 400 Plain only")
                super().handle()
            do_HEAD = do_GET
            log_message = lambda *_: None
        server = http.server.HTTPServer(("127.0.0.1", 5002), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print("ready", flush=True)
        sys.stdin.read()"""
    with host.running("python3", "-c", program):
        yield "127.0.0.1:5002"


@pytest.mark.parametrize(
    ("on", "status", "result", "reason"),
    [
        ("mq2", 503, "temporary", "The registry is busy"),
        ("mq2", 404, "terminal", "The image does not exist"),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in [
                ("mq1", 503, "temporary", "The registry is busy"),
                ("mq1", 429, "temporary", "The registry is busy"),
                ("mq2", 429, "temporary", "The registry is busy"),
                ("mq2", 403, "terminal", "The registry denied"),
            ]
        ),
    ],
)
def test_a_registrys_answer_is_understood_on_both_image_stores(fleet, on, status, result, reason):
    with registry_that_answers(fleet.hosts[on], status) as registry:
        run = fleet.first_result(fleet.request_start(on=on, image=f"{registry}/image:1"))

    assert (run.result, reason in run.reason) == (result, True), run.reason


@pytest.mark.long
def test_a_setup_that_a_registry_limits_is_tried_again(fleet):
    with (
        registry_that_answers(fleet.mq2, 429) as registry,
        fleet.with_settings(image_repository=f"{registry}/runtime"),
    ):
        done = fleet.run("marquee", "images", "mq2", "cursor", "--wait")
        assert (done.returncode, fleet.marquee("mq2").setup) == (75, "pending"), done.stderr
        assert fleet.start(on="mq2")


def test_a_host_without_python_is_not_taken_for_a_missing_image(fleet, genie):
    fleet.mq1.sh("mv /usr/bin/python3 /root")
    try:
        agents.change(USER, genie.agent_id, Edit({"prompt": "New."}))
        chats.restart(USER, genie.id)
        fleet.when(genie, lambda now: now.failed_generation)
    finally:
        fleet.mq1.sh("mv /root/python3 /usr/bin")

    assert "has no python3" in fresh(genie).summary
